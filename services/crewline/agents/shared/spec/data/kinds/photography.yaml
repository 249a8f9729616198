title: Photography
words: photography, photographer, photo studio, фотостудия, фотограф
trade: true
entities: [client, package, shoot, invoice]
means:
  client: customer
  shoot: session, booking, appointment, photoshoot, job, съемка, фотосессия
tables:
  client:
    fields: {name: $name, email: email, phone: $phone, notes: text}
  package:
    fields: {name: $unique_name, price: $money, description: text}
  shoot:
    fields:
      client: {to: client, required: true}
      package: {to: package}
      starts_at: $moment
      location: string
      price: $money
      status: [booked, shot, delivered, cancelled]
