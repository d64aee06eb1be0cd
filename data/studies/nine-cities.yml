title: Nine Chinese cities
credit: >-
  Air quality from the China National Environmental Monitoring Centre, through tianqihoubao.com.
  Weather from github.com/qiaozhucherry/COVID_air_quality_prediction.
datasets: [nine_cities, nine_cities_weather]
rename_sites: {hohhot: huhehaote}
sites: [lanzhou, huhehaote, yinchuan, beijing, taiyuan, xian, shanghai, nanjing, wuhan]
target: AQI
papers: [vmd]
notebooks: [1, 3, 7, 13]
