title: Real estate
words: >
  real estate, real estate agency, estate agency, estate agent, realtor, realty,
  недвижимость, агентство недвижимости, риелтор, риэлтор
trade: true
entities: [property, client, agent, viewing, offer]
means:
  property: listing, apartment, flat, house, home, объект
  client: customer
  agent: employee, broker
  viewing: showing, appointment
tables:
  client:
    fields: {name: $name, phone: $phone, email: email, budget: $money, notes: text}
  property:
    fields:
      address: $name
      owner: {to: owner}
      agent: {to: agent}
      bedrooms: $number
      asking_price: $money
      status: [for sale, under offer, sold]
      description: text
  viewing:
    fields:
      {property: {to: property, required: true}, client: {to: client, required: true}, agent: {to: agent},
       starts_at: $moment, notes: text}
  offer:
    fields:
      property: {to: property, required: true}
      client: {to: client, required: true}
      amount: $price
      date: $today
      status: [made, accepted, rejected]
