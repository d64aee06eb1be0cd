title: Guangdong, 21 cities
credit: China National Environmental Monitoring Centre, archived at quotsoft.net.
datasets: [china_cities_2020]
sites: [广州, 深圳, 珠海, 佛山, 中山, 江门, 东莞, 惠州, 肇庆, 韶关, 汕头, 湛江, 茂名, 梅州, 汕尾, 河源, 阳江, 清远, 潮州, 揭阳, 云浮]
target: PM2.5
papers: [csst]
notebooks: [1, 3, 6, 13]
