title: Restaurant
words: restaurant, cafe, café, coffee shop, bistro, diner, pub, pizzeria, food truck, ресторан, кафе, кофейня, столовая
trade: true
entities: [category, dish, dining_table, reservation, order]
means:
  dish: product, menu, meal, drink, меню
  dining_table: table, стол, столик
  reservation: booking
  employee: waiter, server, официант
tables:
  dish:
    words: menu item, блюдо
    fields: {name: $name, category: {to: category}, price: $price, allergens: string, description: text}
  dining_table:
    fields: {name: $unique_name, seats: $count}
  reservation:
    note: reservations that overlap are not refused
    fields:
      guest_name: $name
      phone: $phone
      customer: {to: customer}
      guest: {to: guest}
      dining_table: {to: dining_table}
      starts_at: $moment
      guests: $count
      status: [requested, confirmed, cancelled]
  order:
    fields:
      dining_table: {to: dining_table}
      customer: {to: customer}
      employee: {to: employee}
      ordered_at: $now
      status: [open, served, paid, cancelled]
      total: {compute: sum(order_line.amount)}
    fields_without:
      order_line: {amount: $money}
  order_line:
    part_of: [order, dish]
    lines_of: order
    automatic: true
    fields:
      order: {to: order, required: true, on_delete: cascade}
      dish: {to: dish, required: true}
      quantity: $quantity
      unit_price: {type: decimal, required: true, min: 0, copy_from: dish.price}
      amount: {compute: quantity * unit_price}
