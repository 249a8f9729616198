title: Purchasing
words: purchasing, procurement, снабжение, отдел закупок
entities: [supplier, product, purchase_order]
core: [purchase_order]
means:
  purchase_order: order, purchase, po
tables:
  purchase_order:
    words: supplier order, заказ поставщику
    fields:
      number: {required: true, unique: true, max_length: 40}
      supplier: {to: supplier, required: true}
      order_date: $today
      expected_on: date
      status: [draft, ordered, delivered, cancelled]
      total: {compute: sum(purchase_order_line.amount)}
    fields_without:
      purchase_order_line: {amount: $money}
  purchase_order_line:
    words: строка закупки
    part_of: [purchase_order, product]
    lines_of: purchase_order
    automatic: true
    fields:
      purchase_order: {to: purchase_order, required: true, on_delete: cascade}
      product: {to: product, required: true}
      quantity: $quantity
      unit_price: $price
      amount: {compute: quantity * unit_price}
