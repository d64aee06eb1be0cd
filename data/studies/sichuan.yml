title: Sichuan, 21 prefectures
credit: China National Environmental Monitoring Centre, through aqistudy.cn.
datasets: [sichuan]
sites: [成都, 宜宾, 自贡, 绵阳, 南充, 攀枝花, 泸州, 德阳, 广元, 遂宁, 内江, 乐山, 眉山, 广安, 达州, 雅安, 巴中, 资阳, 阿坝州, 甘孜州, 凉山州]
target: PM2.5
papers: [boclt]
notebooks: [1, 2, 3, 9, 12, 13]
