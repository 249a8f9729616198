title: Pet care
words: >
  pet care, grooming, grooming salon, dog grooming, pet grooming, dog groomer, pet groomer, dog walking,
  dog walker, pet sitting, pet sitter, dog daycare, doggy daycare, pet boarding, dog boarding, boarding kennel,
  cattery, pet hotel, dog training, груминг, зоосалон, передержка, зоогостиница
trade: true
entities: [owner, pet, service, appointment]
means:
  owner: customer
  pet: animal, dog, cat
  employee: groomer, walker, sitter, грумер
  appointment: booking, session, walk, stay
tables:
  pet:
    fields: {name: $name, owner: {to: owner, required: true}, species: string, breed: string, birth_date: date, notes: text}
  appointment:
    fields:
      pet: {to: pet, required: true}
      service: {to: service}
      employee: {to: employee}
      starts_at: $moment
      ends_at: datetime
      price: $money
      status: [booked, completed, cancelled]
      notes: text
    rules: [ordered: [starts_at, ends_at]]
