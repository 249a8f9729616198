title: Property rentals
words: >
  property management, property manager, property rental, rental property, apartment rental, flat rental,
  house rental, letting, letting agency, letting agent, landlord, rent tracker, self storage,
  аренда квартир, аренда недвижимости, сдача квартир, управление недвижимостью
trade: true
entities: [property, tenant, lease, payment, maintenance_request]
means:
  property: apartment, flat, house, unit, home
  tenant: customer, renter, resident, жилец
  lease: contract, rental
  maintenance_request: ticket, repair, request, task
tables:
  property:
    words: объект недвижимости
    fields:
      {address: $name, owner: {to: owner}, landlord: {to: landlord}, building: {to: building}, bedrooms: $number,
       rent: $money, notes: text}
  tenant:
    words: арендатор
    fields: {name: $name, email: email, phone: $phone, notes: text}
  lease:
    words: tenancy, rental agreement, договор аренды
    part_of: [property, tenant]
    automatic: true
    fields:
      property: {to: property}
      apartment: {to: apartment}
      house: {to: house}
      tenant: {to: tenant}
      start_date: $today
      end_date: date
      rent: $money
      deposit: $money
    rules: [ordered: [start_date, end_date]]
  maintenance_request:
    words: repair request, заявка на ремонт
    fields:
      title: $name
      property: {to: property}
      machine: {to: machine}
      tenant: {to: tenant}
      contractor: {to: contractor}
      reported_on: $today
      status: [open, in progress, done]
      cost: $money
      description: text
