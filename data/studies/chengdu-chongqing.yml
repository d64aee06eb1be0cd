title: Chengdu-Chongqing, 16 cities
credit: China National Environmental Monitoring Centre, archived at quotsoft.net.
datasets: [china_cities_2020]
sites: [重庆, 成都, 自贡, 泸州, 德阳, 绵阳, 遂宁, 内江, 乐山, 南充, 眉山, 宜宾, 广安, 达州, 雅安, 资阳]
target: PM2.5
papers: [msfrpm]
notebooks: [1, 2, 3, 8, 12, 13]
