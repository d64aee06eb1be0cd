# How publishers lay out their files. The first layout that fits a file reads it; layouts.py explains the keys.

- name: UCI Beijing multi-site
  time: [year, month, day, hour]
  site: station
  has: [WSPM, DEWP]
  units: {CO: µg/m³}

- name: CNEMC hourly, a column for each site
  time: [date, hour]
  variable: type
  site: "*"

- name: daily city weather
  time: [date]
  site: city
  has: [avgtemp, avgp]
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
  site: city
  missing: [0]
  statistics: {O3: maximum 1-hour mean, AQI: published index}  # inferred: its O3 runs above the published 8-hour one

- name: aqicn historical
  time: [date]
  starts: "date, (pm25|pm10|o3|no2|so2|co)"
  doubt: it looks like an aqicn.org export, whose values are US AQI sub-indices

- {name: a column for each variable, time: [date, time], site: site}
- {name: a column for each variable, time: [date, hour], site: site}
- {name: a column for each variable, time: [time], site: site}
- {name: a column for each variable, time: [date], site: site}
- {name: one site, time: [date, time]}
- {name: one site, time: [date, hour]}
- {name: one site, time: [time]}
- {name: one site, time: [date]}
