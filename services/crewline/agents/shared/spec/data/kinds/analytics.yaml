title: Analytics
words: analytics, аналитика, аналитический
entities: [data_source, metric, measurement]
core: [metric, measurement]
note: analytics stores metrics and their measurements, and charts only how many there are by month
