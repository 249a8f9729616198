title: Farm
words: farm, farming, smallholding, orchard, vineyard, market garden, ферма, фермерское хозяйство
trade: true
entities: [field, crop, harvest]
means:
  field: plot, paddock, поле
  crop: культура
  animal: livestock, cattle, cow, sheep
tables:
  field:
    fields: {name: $unique_name, area: $measure, notes: text}
  crop:
    fields: {name: $unique_name, variety: string}
  harvest:
    words: урожай
    fields: {field: {to: field}, crop: {to: crop}, date: $today, quantity: $measure, unit: string}
  animal:
    fields: {tag_number: $unique_name, species: string, breed: string, birth_date: date, field: {to: field}}
