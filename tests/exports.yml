# Invented values in publishers' layouts, and what they must become: [day and hour, site, value in the record's unit].

EPA AQS hourly, two instruments:
  text: |
    "State Code","County Code","Site Num","Parameter Code","POC","Latitude","Longitude","Parameter Name","Date Local","Time Local","Date GMT","Time GMT","Sample Measurement","Units of Measure","Qualifier","State Name"
    "01","073","0023","44201",1,33.5,-86.8,"Ozone","2024-01-01","00:00","2024-01-01","06:00",0.01,"Parts per million","","Alabama"
    "01","073","0023","44201",2,33.5,-86.8,"Ozone","2024-01-01","00:00","2024-01-01","06:00",0.03,"Parts per million","","Alabama"
    "01","073","0023","88101",1,33.5,-86.8,"PM2.5 - Local Conditions","2024-01-01","01:00","2024-01-01","07:00",-1.5,"Micrograms/cubic meter (LC)","","Alabama"
  values: {O3: [[1 0, 01-073-0023, 39.26]], PM2.5: [[1 1, 01-073-0023, -1.5]]}
EPA daily:
  text: |
    Date,Source,Site ID,POC,Daily Mean PM2.5 Concentration,Units,Daily AQI Value,Local Site Name
    01/02/2022,AQS,1,1,4,ug/m3 LC,22,Oakland
    01/02/2022,AQS,1,3,6,ug/m3 LC,33,Oakland
    01/03/2022,AQS,1,3,7,ug/m3 LC,39,Oakland
  values: {PM2.5: [[2 0, Oakland, 5], [3 0, Oakland, 7]]}
OpenAQ explorer:
  text: |
    location_id,location_name,parameter,value,unit,datetimeUtc,datetimeLocal,timezone,latitude,longitude
    7,Pusa,pm25,12,µg/m³,2024-03-01T18:30:00Z,2024-03-02T00:00:00+05:30,Asia/Kolkata,28.6,77.1
    7,Pusa,no2,0.01,ppm,2024-03-01T19:30:00Z,2024-03-02T01:00:00+05:30,Asia/Kolkata,28.6,77.1
    7,Pusa,pm1,5,µg/m³,2024-03-01T19:30:00Z,2024-03-02T01:00:00+05:30,Asia/Kolkata,28.6,77.1
  values: {PM2.5: [[1 23, Pusa, 12]], NO2: [[2 0, Pusa, 18.82]]}
EEA CSV:
  text: |
    Countrycode,AirQualityStation,AirQualityStationEoICode,SamplingPoint,AirPollutant,AveragingTime,Concentration,UnitOfMeasurement,DatetimeBegin,DatetimeEnd,Validity,Verification
    AT,STA.1,AT0001A,SPO.1,NO2,hour,20,µg/m3,2020-01-01 00:00:00 +01:00,2020-01-01 01:00:00 +01:00,1,1
    AT,STA.1,AT0001A,SPO.1,NO2,hour,0,µg/m3,2020-01-01 01:00:00 +01:00,2020-01-01 02:00:00 +01:00,-1,1
  encoding: utf-16
  values: {NO2: [[1 0, AT0001A, 20]]}
UK-AIR, two sites:
  text: |
    All Data GMT hour ending
    Site Name,,"Leeds",,,,"York",
    Date,Time,"Nitric oxide",Status,"Ozone",Status,"Ozone",Status
    01/02/2024,23:00:00,1,V ugm-3,40,N ugm-3,50,S ugm-3
    01/02/2024,24:00:00,1,S ugm-3,No data,,60,P ugm-3 (UV)

    End
  values: {O3: [[1 22, Leeds, 40], [1 23, York, 60]]}
UK-AIR site file:
  text: |
    All Data GMT hour ending
    Date,time,Carbon monoxide,status,unit,PM<sub>10</sub> particulate matter (Hourly measured),status,unit,Volatile PM<sub>10</sub> (Hourly measured),status,unit

    01-01-2020,01:00,0.4,R,mgm-3,30,R,ugm-3 (TEOM FDMS),3,R,ugm-3
  values: {CO: [[1 0, export, 0.4]], PM10: [[1 0, export, 30]]}
openair:
  text: |
    "","site","code","date","nox","pm2.5","nv2.5","ws","air_temp"
    "1","Marylebone","MY1",2020-01-01,90,20,15,2,NA
    "2","Marylebone","MY1",2020-01-01 01:00:00,80,21,14,NA,3
  values: {PM2.5: [[1 0, Marylebone, 20], [1 1, Marylebone, 21]], wind_speed: [[1 0, Marylebone, 2]], temperature: [[1 1, Marylebone, 3]]}
NAPS:
  text: |
    Pollutant // Polluant,NO2
    Pollutant//Polluant,NAPS ID//Identifiant SNPA,City//Ville,Date//Date,H01//H01,H02//H02,H03//H03,H04//H04,H05//H05,H06//H06,H07//H07,H08//H08,H09//H09,H10//H10,H11//H11,H12//H12,H13//H13,H14//H14,H15//H15,H16//H16,H17//H17,H18//H18,H19//H19,H20//H20,H21//H21,H22//H22,H23//H23,H24//H24
    NO2,060101,Ottawa,2023-01-01,10,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,-999,0
  values: {NO2: [[1 0, "60101", 18.82], [1 23, "60101", 0]]}
Soramame:
  text: |
    測定局コード,日付,時,NO(ppm),Ox(ppm),SPM(mg/m3),PM2.5(μg/m3),WD(16Dir),TEMP(℃)
    13101010,2021/03/01,01,0.001,0.02,0.01,8,NNE,-
    13101010,2021/03/01,24,0.001,-,0.01,-,CALM,5
    13101010,2021/03/02,01,0.001,-,0.01,9,,
  encoding: cp932
  values:
    O3: [[1 0, "13101010", 39.26]]
    PM2.5: [[1 0, "13101010", 8], [2 0, "13101010", 9]]
    wind_direction: [[1 0, "13101010", 22.5]]
    temperature: [[1 23, "13101010", 5]]
Taiwan:
  text: |
    測站,日期,測項,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23
    新竹,2019/1/1 00:00,O3,10,455#,11A,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,NA,5x
  encoding: cp950
  values: {O3: [[1 0, 新竹, 19.63]]}
AirKorea:
  text: |
    지역,측정소코드,측정소명,측정일시,SO2,PM25
    서울,111121,중구,2021030101,0.004,20
    서울,111121,중구,2021030124,,21
  encoding: cp949
  values: {SO2: [[1 0, 중구, 10.48]], PM2.5: [[1 0, 중구, 20], [1 23, 중구, 21]]}
Hong Kong:
  text: |
    Remarks:
    1. All Pollutant unit in μg/m3 except CO which is in 10μg/m3
    DATE,HOUR,STATION,CO,FSP,NOX
    1/2/2019,1,CENTRAL,75,30,99
    1/2/2019,24,CENTRAL,N.A.,31,99
  values: {CO: [[1 0, CENTRAL, 0.75]], PM2.5: [[1 0, CENTRAL, 30], [1 23, CENTRAL, 31]]}
New South Wales:
  text: |
    Date,Time,EARLWOOD OZONE 1h average [pphm],EARLWOOD OZONE 4h rolling average [pphm],ALBION PARK OZONE 1h average [pphm],EARLWOOD TEMP 1h average [°C]
    13/01/2017,01:00,1,9,2,20
    13/01/2017,24:00,,9,3,
  encoding: cp1252
  values:
    O3: [[13 0, EARLWOOD, 19.63], [13 0, ALBION PARK, 39.26], [13 23, ALBION PARK, 58.9]]
    temperature: [[13 0, EARLWOOD, 20]]
A logger's report:
  text: |
    Station: Harbour
    Date Time,PM10,NO2
    ,ug/m3,ppb
    13/01/2017 01:00,12,NoData
    13/01/2017 02:00,14,10
    Minimum,12,10
    MinDate,13/01/2017,13/01/2017
  values: {PM10: [[13 1, Harbour, 12], [13 2, Harbour, 14]], NO2: [[13 2, Harbour, 18.82]]}
CPCB, with a second table below:
  text: |
    Station,Peenya
    Parameter,PM2.5
    From Date,To Date,PM2.5
    01-04-2020 00:00,01-04-2020 01:00,9
    01-04-2020 01:00,01-04-2020 01:30,4
    Prescribed Standards,,0-80
    From Date,To Date,Ozone
    01-04-2020 00:00,01-04-2020 01:00,30
  values: {PM2.5: [[1 0, Peenya, 9]], O3: [[1 0, Peenya, 30]]}
UBA:
  text: |
    "Bundesland / Messnetz";Stationscode;Stationsname;Schadstoff;"Art der Auswertung";Datum;Uhrzeit;Messwert;Einheit
    Berlin;DEBE010;Wedding;"Feinstaub (PM₁₀)";"Tagesmittel (1TMW)";13.03.2020;-;4;µg/m³
    Berlin;DEBE010;Wedding;"Feinstaub (PM₁₀)";"Tagesmittel (1TMW)";14.03.2020;-;5,5;µg/m³
  values: {PM10: [[13 0, Wedding, 4], [14 0, Wedding, 5.5]]}
GIOŚ:
  text: |
    Nr;1;2
    Kod stacji;DsWroc;MpKrak
    Wskaźnik;PM10;PM10
    Czas uśredniania;1g;1g
    Jednostka;ug/m3;ug/m3
    2019-01-01 01:00:00;10,5;20
    2019-01-01 02:00:00;;21
  values: {PM10: [[1 0, DsWroc, 10.5], [1 0, MpKrak, 20], [1 1, MpKrak, 21]]}
Geod'air:
  text: |
    "Date de début";"Date de fin";"code site";"nom site";"Polluant";"discriminant";"valeur";"valeur brute";"unité de mesure";"code qualité";"validité"
    "2023/07/01 00:00:00";"2023/07/01 01:00:00";"FR1";"Créteil";"PM10";"A";"12.5";"12.475";"µg-m3";"A";"1"
    "2023/07/01 01:00:00";"2023/07/01 02:00:00";"FR1";"Créteil";"PM10";"A";"99";"99";"µg-m3";"N";"-1"
  values: {PM10: [[1 0, Créteil, 12.5]]}
RAMA by site:
  file: 2022O3.csv
  text: |
    FECHA,HORA,ACO,MER,PED
    01/02/2022,1,-99,10,20
    01/02/2022,24,-99,-99,30
  values: {O3: [[1 0, MER, 19.63], [1 0, PED, 39.26], [1 23, PED, 58.9]]}
RAMA by row:
  text: |
    date,id_station,id_parameter,value,unit
    01/02/2021 01:00,ACO,CO,1,15
    01/02/2021 24:00,ACO,PM25,25,2
    01/02/2021 24:00,ACO,PMCO,9,2
  values: {CO: [[1 0, ACO, 1.15]], PM2.5: [[1 23, ACO, 25]]}
PurpleAir:
  text: |
    time_stamp,sensor_index,temperature,pm1.0_atm,pm2.5_atm_a,pm2.5_atm_b,pm2.5_cf_1_a
    1719792000,123,68,3,8,10,99
    1719795600,123,,3,,12,99
  values: {PM2.5: [[1 0, "123", 9], [1 1, "123", 12]], temperature: [[1 0, "123", 20]]}
CNEMC stations:
  text: |
    date,hour,type,1001A,1002A
    20200101,0,PM2.5,31,
    20200101,0,PM2.5_24h,21,18
    20200101,1,O3_8h,5,6
  values: {PM2.5: [[1 0, 1001A, 31]]}
Chinese daily:
  text: |
    日期,城市,AQI,质量等级,O3,O3_8h,最高气温
    2021年3月1日,北京,50,优,40,80,12
  encoding: gb18030
  values: {AQI: [[1 0, 北京, 50]], O3: [[1 0, 北京, 80]], temperature_max: [[1 0, 北京, 12]]}
Guangzhou ions:
  text: |
    area,anion_time,average_value,grade,remark,id,least_value,max_value
    白云山,2024/11/24 0:00,9999,1,,2,100,20000
    白云山,2024/11/23 0:00,65000,1,,1,100,90000
  encoding: gbk
  values: {NAI: [[23 0, 白云山, 65000], [24 0, 白云山, 9999]]}
EPA AQS daily, with and without an event:
  text: |
    State Code,County Code,Site Num,POC,Parameter Name,Sample Duration,Date Local,Units of Measure,Event Type,Arithmetic Mean,1st Max Value
    06,001,0007,3,Acceptable PM2.5 AQI & Speciation Mass,1 HOUR,2020-09-01,Micrograms/cubic meter (LC),Included,100,150
    06,001,0007,3,Acceptable PM2.5 AQI & Speciation Mass,1 HOUR,2020-09-01,Micrograms/cubic meter (LC),Excluded,10,12
    06,001,0007,3,Acceptable PM2.5 AQI & Speciation Mass,1 HOUR,2020-09-02,Micrograms/cubic meter (LC),None,8,12
  values: {PM2.5: [[1 0, 06-001-0007, 100], [2 0, 06-001-0007, 8]]}
NABEL:
  text: |
    Station: Bern
    Quelle: NABEL
    Datum/Zeit;O3 [ug/m3];PREC [mm]
    01.02.2020 01:00;60;1
    01.02.2020 02:00;61;
  values: {O3: [[1 0, Bern, 60], [1 1, Bern, 61]], rain: [[1 0, Bern, 1]]}
London Air:
  text: |
    Site,Species,ReadingDateTime,Value,Units,Provisional or Ratified
    KC1,PM10,01/02/2020 00:00,4,ug m-3 reference equiv by VCM,R
    KC1,PM10,01/02/2020 01:00,5,ug m-3 reference equiv by VCM,P
  values: {PM10: [[1 0, KC1, 4], [1 1, KC1, 5]]}
Victoria:
  text: |
    datetime_AEST,datetime_local,location_name,BPM2.5,NO2
    2021-01-01 00:00:00,2021-01-01 01:00:00,Alphington,4,10
    2021-01-01 01:00:00,2021-01-01 02:00:00,Alphington,5,
  values: {PM2.5: [[1 0, Alphington, 4], [1 1, Alphington, 5]], NO2: [[1 0, Alphington, 18.82]]}
Five Chinese cities, with weather among the sites:
  text: |
    No,year,month,day,hour,season,PM_Dongsi,PM_US Post,TEMP,cbwd,Iws
    1,2015,1,1,0,4,20,22,-6,NW,1.79
    2,2015,1,1,1,4,NA,9,NA,NW,4.92
  values:
    PM2.5: [[1 0, PM_Dongsi, 20], [1 0, PM_US Post, 22], [1 1, PM_US Post, 9]]
    temperature: [[1 0, PM_Dongsi, -6], [1 0, PM_US Post, -6]]
A daily summary, whose statistics aren't sites:
  file: pm25.csv
  text: |
    id,date,mean,min,max,count
    1,2021-03-01,20,2,90,24
  values: {PM2.5: [[1 0, pm25, 20]]}
Minutes in a column, and flags under an unknown heading:
  text: |
    date,hour,minute,PM2.5,quality
    2021-03-01,0,0,10,good
    2021-03-01,0,30,20,good
    2021-03-01,1,0,900,invalid
    2021-03-01,1,30,900,invalid
  values: {PM2.5: [[1 0, export, 15]]}
Sites beside their mean:
  file: no2.csv
  text: |
    date,North,South,Average
    2021-03-01,1,3,2
  values: {NO2: [[1 0, North, 1], [1 0, South, 3]]}
