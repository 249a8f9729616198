title: Insurance
words: insurance agency, insurance broker, insurance brokerage, страховое агентство, страховой брокер
trade: true
entities: [customer, policy, claim]
means:
  policy: contract, полис
  customer: policyholder
tables:
  policy:
    fields:
      number: $unique_name
      customer: {to: customer, required: true}
      type: [home, car, life, business]
      premium: $money
      start_date: $today
      end_date: date
    rules: [ordered: [start_date, end_date]]
  claim:
    fields:
      policy: {to: policy, required: true}
      date: $today
      amount: $money
      status: [submitted, approved, paid, rejected]
      description: text
