title: Bakery
words: bakery, cake shop, cake business, patisserie, пекарня, кондитерская
trade: true
entities: [customer, product, order]
means:
  product: cake, bread, pastry
tables:
  product:
    fields: {name: $name, price: $price, category: {to: category}, allergens: string, description: text}
  order:
    fields:
      customer: {to: customer, required: true}
      order_date: $today
      due_date: date
      status: [new, ready, completed, cancelled]
      total: {compute: sum(order_line.amount)}
      notes: text
    fields_without:
      order_line: {amount: $money}
