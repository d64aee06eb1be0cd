title: Beijing, 12 stations
credit: Beijing Multi-Site Air Quality, Song Chen, UCI Machine Learning Repository, doi:10.24432/C5RK5G, CC BY 4.0.
datasets: [beijing]
target: PM2.5
validation_from: 2015-03-01
test_from: 2016-03-01
papers: [nai]
