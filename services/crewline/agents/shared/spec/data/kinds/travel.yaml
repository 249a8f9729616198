title: Travel agency
words: travel agency, travel agent, tour operator, tour company, турагентство, туроператор, турфирма
trade: true
entities: [customer, tour, booking, payment]
means:
  tour: trip, package, excursion, экскурсия
  customer: traveller, traveler, tourist, guest, турист
tables:
  tour:
    fields: {name: $name, destination: string, guide: {to: guide}, days: $count, price: $money, capacity: $count}
  guide:
    fields: {name: $name, phone: $phone}
  booking:
    fields:
      customer: {to: customer, required: true}
      tour: {to: tour, required: true}
      start_date: {type: date, required: true}
      guests: $quantity
      amount: $money
      status: [requested, confirmed, cancelled]
