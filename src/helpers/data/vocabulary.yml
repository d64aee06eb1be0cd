# What publishers call things. Case, spaces and punctuation don't matter. Each list is one text, split at commas.

variables:
  PM2.5: >-
    FSP, fine suspended particulates, fine particulate matter, fine particles, MP2.5, 细颗粒物, 細懸浮微粒, 微細懸浮粒子,
    초미세먼지, 微小粒子状物質
  PM10: RSP, respirable suspended particulates, PM10 total 0-10um STP, MP10, 可吸入颗粒物, 懸浮微粒, 可吸入懸浮粒子, 미세먼지
  SO2: >-
    sulphur dioxide, sulfur dioxide, Schwefeldioxid, dioxyde de soufre, dióxido de azufre, biossido di zolfo, 二氧化硫,
    아황산가스, 二酸化硫黄
  NO2: >-
    nitrogen dioxide, Stickstoffdioxid, dioxyde d'azote, dióxido de nitrógeno, biossido di azoto, 二氧化氮, 이산화질소,
    二酸化窒素
  CO: >-
    carbon monoxide, Kohlenmonoxid, monoxyde de carbone, monóxido de carbono, monossido di carbonio, 一氧化碳, 일산화탄소,
    一酸化炭素
  O3: ozone, Ozon, ozono, 臭氧, 오존, 光化学オキシダント
  AQI: air quality index, 空气质量指数, AQI指数
  NAI: negative air ions, negative ions, anion, 负氧离子, 负离子, 空气负离子
  temperature: >-
    temp, T, TMP, AT, air temp, air temperature, AMB_TEMP, ambient temperature, outdoor temperature,
    modelled temperature, t2m, temperatura, Temperatur, température, 温度, 气温, 溫度, 氣溫, 기온, 気温
  temperature_max: tmax
  temperature_min: tmin
  dew_point: DEWP, dwpt, d2m, dew point temperature, 露点, 露点温度
  humidity: RH, relative humidity, HUM, HUMI, HUMID, rhum, humedad, humidité, Luftfeuchte, 湿度, 相对湿度, 濕度, 相對濕度, 습도
  pressure: >-
    PRES, BP, air pressure, barometric pressure, atmospheric pressure, surface pressure, station pressure, Luftdruck,
    气压, 大气压, 氣壓, 기압, 気圧
  rain: precipitation, precipitation sum, rainfall, precip, prec, prcp, RF, Niederschlag, 降水, 降水量, 降雨量, 雨量, 강수량
  wind_speed: WS, WSPM, WSP, WSPD, WS_HR, wind spd, modelled wind speed, Windgeschwindigkeit, 风速, 風速, 풍속
  wind_direction: WD, WDR, WDIR, WD_HR, wind dir, wind direc, modelled wind direction, Windrichtung, 风向, 風向, 풍향
  wind_east: u10, u10m
  wind_north: v10, v10m

# unit: [the unit that it is a multiple of, the multiple, other spellings]
units:
  µg/m³: [µg/m³, 1, "micrograms/cubic meter, micrograms per cubic meter, microg/m3, µg/Nm3, µg/m3 LC, µg/m3 SC,
    µg/mg3, µg m-3 reference equiv by VCM, 微克/立方米, 微克/立方公尺"]
  10 µg/m³: [µg/m³, 10, ""]
  mg/m³: [µg/m³, 1000, "milligrams/cubic meter, mg/Nm3, 毫克/立方米"]
  ppb: [ppb, 1, "parts per billion, ppbv, nmol/mol"]
  pphm: [ppb, 10, ""]
  ppm: [ppb, 1000, "parts per million, ppmv, µmol/mol"]
  ions/cm³: [ions/cm³, 1, "cm-3, 个/cm³, 个/立方厘米"]
  hPa: [hPa, 1, "mbar, mb, millibars, 百帕"]
  Pa: [hPa, 0.01, ""]
  kPa: [hPa, 10, ""]
  mmHg: [hPa, 1.333224, ""]
  inHg: [hPa, 33.86389, ""]
  m/s: [m/s, 1, "m s-1, mps, m/sec, meters/second, 米/秒"]
  km/h: [m/s, 0.2777777777777778, "kph"]
  mph: [m/s, 0.44704, "miles/hour"]
  knots: [m/s, 0.5144444444444445, "kt, kts, kn, knot"]
  mm: [mm, 1, "kg/m2, 毫米"]
  cm: [mm, 10, ""]
  metres: [mm, 1000, ""]
  inches: [mm, 25.4, "inch"]
  °C: [°C, 1, "deg C, degree C, degrees C, oC, Celsius, degrees Celsius, degrees Centigrade, 摄氏度"]
  °F: [°F, 1, "deg F, degree F, degrees F, Fahrenheit, degrees Fahrenheit"]
  K: [K, 1, "Kelvin"]
  # Per cent, degrees and an index are all plain numbers.
  "": ["", 1, "deg, degree, degrees, degrees compass, degTN, 16Dir, 度, percent, pct, percent relative humidity"]

# Words beside a variable's name. A heading with any other word is not taken for that variable.
words:
  neutral: >-
    concentration, conc, value, values, measured, measurement, hourly, daily, 1h, 1 hr, 1 hour, in, particulate matter,
    particulates, particles, mass, Feinstaub, principal, local conditions, resultant, scalar, current, 2m, 10m, GT, BAM,
    TEOM, FDMS, FIDAS, FEM, FRM, ref eq, LC, atm, atm a, atm b, stündlich, Ein-Stunden-Mittelwert,
    浓度, 濃度, 小时, 值, 颗粒物
  mean: average, avg, mean, 平均, 均值, 日均
  maximum: max, maximum, 最大, 最高
  minimum: min, minimum, 最小, 最低
  8 hours: 8h, 8 hr, 8 hour, 8小时, 八小时
  24 hours: 24h, 24 hr, 24 hour, Tagesmittel, 24小时
  running: rolling, running, moving, gleitendes, gleitender, 滑动
  other: >-
    index, sub-index, IAQI, 分指数, forecast, predicted, modelled, NowCast, lag, volatile, oxides, PM10-2.5, limit, count,
    rank, category, level, std, sd, 级别, 等级, 预报

# Columns that say what a row is. Where a table has several of a kind, the first here is taken.
columns:
  stamp: >-
    datetime local, local datetime, local, date local, local date, from date, datetime begin, start, start time,
    start date, date de début, date, datetime, date and time, timestamp, sample date, measurement date, date heure,
    Datum, fecha, fecha hora, 日期, 監測日期, 监测日期, 日期时间, 날짜, 측정일시, 일시, 日付, 年月日, 日時,
    time, local time, 时间, 時間, 监测时间, 监测时刻, 发布时间, 时间点, time point, pubtime, data creation date, monitor date,
    anion_time, day, datetime UTC, UTC datetime, UTC, date UTC, date GMT, time UTC, timestamp UTC
  end: to date, datetime end, end, end time, end date, date de fin
  clock: time local, local time, time, hour, hr, start time, Uhrzeit, Zeit, Stunde, hora, heure, ora, 时间, 時間, 小时, 时, 時, 时刻, 時刻, 시간
  year: year, yr, ano, año, année, Jahr, 年, 年份
  month: month, mo, mes, mois, Monat, 月, 月份
  day: day, dy, dia, día, jour, Tag, 日
  minute: minute, 分
  site: >-
    site, site name, local site name, station, station name, location name, location, monitoring station, Stationsname,
    Standort, nom site, estación, estacion, nom estacio, stazione,
    站点, 站点名称, 监测点, 监测点名称, 监测站, 点位, 点位名称, 測站, 測站名稱, 측정소명,
    測定局名, 測定局名称, site id, site code, station id, station code, location id, AirQualityStationEoICode,
    AirQualityStation, NAPS ID, id_station, Stationscode, code site, Kod stacji, sensor index, 站点编号, 监测点编码,
    측정소코드, 測定局コード, city, city name, 城市, 城市名称, area, 地区
  variable: >-
    parameter name, parameter, pollutant, AirPollutant, variable, species, component, id_parameter, param name,
    Schadstoff, Komponente, polluant, contaminante, contaminant, inquinante, magnitud, Wskaźnik, 污染物, 监测项目, 指标, 測項, 項目,
    item eng name, item, type
  value: >-
    raw conc, raw concentration, value, concentration, sample measurement, arithmetic mean, measurement, reading, conc, average_value,
    Messwert, Wert, valeur, valor, valore, 浓度, 濃度, 数值, 监测值
  unit: >-
    unit, units, conc unit, units of measure, unit of measurement, unit of measure, Einheit, unité de mesure, unité,
    unidad, unitats, Jednostka, item unit, 单位, 單位
  validity: validity, valid, is valid, validité
  flag: QC name, status, flag, flags, QC, QC flag, quality flag, 标记, 标识, 状态
  instrument: >-
    POC, instrument, instrument id, sensor id, sensors id, sampling point, method code, discriminant, sample duration,
    event type, 仪器
  latitude: latitude, lat, site latitude, latitud, 纬度, 緯度
  longitude: longitude, lon, lng, long, site longitude, longitud, 经度, 經度
  mean: mean, average, avg, 平均值
  neither site nor value: id, no, row, index, Unnamed 0, 序号, week, weekday, season, count, min, max, median, variance, std

# What a status flag says of its value. Any other flag is asked about. The index's categories say nothing of validity.
flags:
  valid: >-
    V, valid, OK, verified, validated, ratified, provisional, unverified, bereinigt, provisorisch, 有效, 正常, good,
    moderate, unhealthy, unhealthy for sensitive groups, very unhealthy, hazardous, 良好, 普通, 對敏感族群不健康, 對所有族群不健康, 非常不健康
  invalid: >-
    invalid, not valid, missing, no data, suspect, rejected, bad, error, fault, calibration, maintenance, 无效, 無效,
    缺失, 校准, 故障, 设备维护, 設備維護

# A row without a time that sums up the others.
summaries: total, sum, mean, average, avg, minimum, min, maximum, max, 合计, 总计, 平均, 平均值, 最大值, 最小值
