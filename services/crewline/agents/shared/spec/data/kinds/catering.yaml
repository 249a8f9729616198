title: Catering
words: catering, caterer, meal prep, кейтеринг, выездное питание
trade: true
entities: [customer, menu, order]
means:
  order: booking, job
tables:
  menu:
    fields: {name: $unique_name, price_per_guest: $money, dishes: {many: dish}, description: text}
  order:
    fields:
      customer: {to: customer, required: true}
      menu: {to: menu}
      event: {to: event}
      delivery_date: {type: date, required: true}
      address: string
      guests: $count
      amount: $money
      status: [requested, confirmed, delivered, cancelled]
