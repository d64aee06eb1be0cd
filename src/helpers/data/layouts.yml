# What can't be told from a publisher's file itself. The first layout that fits applies; layouts.py explains the keys.

- name: UCI Beijing multi-site
  has: [year, month, day, hour, station, WSPM, DEWP]
  units: {CO: µg/m³}

- name: CNEMC hourly
  has: [date, hour, type]
  note: "CNEMC's stamps mark the end of each hour, but are taken as written. `stamps: end` moves them back an hour."

- name: daily city weather
  has: [date, city, avgtemp, avgp]
  variables:
    avgtemp: temperature
    maxtemp: temperature_max
    mintemp: temperature_min
    avgrh: humidity
    minrh: humidity_min
    avgws: wind_speed
    maxws: wind_speed_max
    precipitation: rain
    avgp: pressure
    maxp: pressure_max
    minp: pressure_min
  units: {pressure: Pa, pressure_max: Pa, pressure_min: Pa}

- name: tianqihoubao daily
  columns: [row, date, grade, AQI, rank, PM2.5, PM10, SO2, NO2, CO, O3]
  time: [date]
  missing: [0]
  statistics: {O3: mean, AQI: published index}

- name: aqistudy daily
  columns: [city, date, AQI, range, grade, PM2.5, PM10, SO2, CO, NO2, O3, rank]
  time: [date]
  missing: [0]
  statistics: {O3: maximum 1-hour mean, AQI: published index}  # inferred: its O3 runs above the published 8-hour one

- name: aqicn historical
  starts: "date, (pm25|pm10|o3|no2|so2|co)"
  doubt: &indices it looks like an aqicn.org export, whose values are US AQI sub-indices

- {name: aqicn cities, has: [variance], variable: Specie, value: median, doubt: *indices}

- {name: Guangzhou negative air ions, has: [anion_time], measures: NAI}

- {name: India CPCB, has: [From Date, To Date], day_first: true}

- {name: OpenAQ, has: [location, utc, local, parameter], stamps: end}
- {name: OpenAQ, has: [location_id, datetimeUtc, parameter], stamps: end}
- {name: OpenAQ, has: [location_id, sensors_id, datetime, parameter], stamps: end}

- name: US EPA AQS daily summary
  site: [State Code, County Code, Site Num]
  flag: Event Type  # a day with a wildfire or the like has a row with its hours, and one without
  valid: [None, Included]
  invalid: [Excluded]
  aliases: &aqs {Acceptable PM2.5 AQI & Speciation Mass: PM2.5}
  statistics: {O3: mean}  # of the day's 8-hour means

- {name: US EPA AQS bulk, site: [State Code, County Code, Site Num], aliases: *aqs}
- {name: US EPA county AQI, has: [Defining Site], site: [State Name, county Name], variables: {AQI: AQI}}
- {name: US StateAir, has: [Value, Duration, QC Name], day_first: false}

- name: US EPA daily
  has: [Site ID, POC]
  ignore: [DAILY_AQI_VALUE]  # one pollutant's sub-index
  day_first: false

- name: EEA Parquet
  site: Samplingpoint
  site_pattern: '(?<![A-Z])[A-Z]{2}[A-Z\d]{2}\d\d[A-Z\d](?![A-Z\d])|(?<=SP_)\d{8}'  # the station in a point's name
  variable: Pollutant
  variables: {1: SO2, 5: PM10, 7: O3, 8: NO2, 10: CO, 6001: PM2.5}
  timezone: UTC+1

- name: UK-AIR
  title: (?i)GMT hour ending
  stamps: end
  day_first: true
  valid: [V, P, N, R]  # verified, provisional, not yet verified, ratified
  invalid: [S]

- name: Madrid open data
  site: PUNTO_MUESTREO
  site_pattern: ^\d{8}
  variable: MAGNITUD
  variables: {1: SO2, 6: CO, 8: NO2, 9: PM2.5, 10: PM10, 14: O3}
  invalid: [N]

- name: Taiwan EPA
  has: [測站, 測項]
  units: &ppb {SO2: ppb, NO2: ppb, O3: ppb, CO: ppm}
  ignore: [WIND_SPEED, WIND_DIREC]  # the hourly means are WS_HR and WD_HR
  invalid: ["#", "*", x, A]

- {name: Taiwan EPA hourly AQI, has: [sitename, county, o3_8hr], units: *ppb}

- {name: AirKorea, has: [측정소명], units: &ppm {SO2: ppm, NO2: ppm, O3: ppm, CO: ppm}}
- {name: AirKorea, has: [날짜, 오존], units: *ppm}
- {name: Seoul, has: [Measurement date, Station code, Address], units: *ppm, missing: [-1]}

- {name: Japan Soramame, has: [測定局コード], units: *ppm, aliases: {Ox: O3}}

- {name: Canada NAPS, has: [NAPS ID], units: *ppb, site_pattern: '[1-9]\d+'}  # some files drop the leading zero

- {name: Hong Kong EPD, title: except CO which is in 10, units: {CO: 10 µg/m³}, day_first: true}
- {name: Hong Kong EPD, has: [FSP], units: {CO: 10 µg/m³}, day_first: true}

- {name: Mexico City RAMA, has: [id_station, id_parameter], ignore: [unit], units: *ppb, day_first: true}
- {name: Mexico City RAMA, has: [FECHA, HORA, MER, PED], units: *ppb, day_first: true}

- {name: Poland GIOŚ, title: Kod stacji, stamps: end}

- {name: PurpleAir, has: [time_stamp, sensor_index], units: {temperature: °F}}
- {name: PurpleAir, starts: '"?time_stamp.*pm2\.5_(atm|alt|cf)', units: {temperature: °F}}

- {name: Sensor.Community, has: [sensor_type, P1, P2], aliases: {P1: PM10, P2: PM2.5}, timezone: UTC}

- {name: London Air, has: [Species, ReadingDateTime], day_first: true}

- {name: Swiss NABEL, title: "Quelle: NABEL", stamps: end, day_first: true, statistics: {O3: maximum 1-hour mean}}

- {name: ARPA Lombardia, site: IdSensore, flag: Stato, valid: [VA], invalid: [NA], day_first: true}

- {name: Air4Thai, has: [DATETIMEDATA], units: *ppb}

- name: EPA Victoria
  time: [datetime_AEST]
  aliases: {BPM2.5: PM2.5, DBT: temperature, SWS: wind_speed, VWD: wind_direction}
  units: *ppb

- {name: UCI five Chinese cities, has: [PM_US Post], measures: PM2.5, ignore: [cbwd, Iws, Iprec]}

- {name: Meteostat, has: [wspd, wpgt], units: {wind_speed: km/h}}
