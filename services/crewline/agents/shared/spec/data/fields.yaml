# Fields that many tables share. A table writes `price: $money` for one of them.

name: {required: true}
unique_name: {required: true, unique: true}
code: {unique: true, max_length: 40}
email: {type: email, unique: true}
phone: {max_length: 40}
body: {type: text, required: true}
money: {type: decimal, min: 0}
price: {type: decimal, required: true, min: 0}
number: {type: integer, min: 0}
count: {type: integer, min: 1}
quantity: {type: integer, required: true, min: 1, default: 1}
measure: {type: float, min: 0}
today: {type: date, required: true, default: today}
now: {type: datetime, required: true, default: now}
moment: {type: datetime, required: true}
priority: {choices: [low, normal, high, urgent], required: true, default: normal}
