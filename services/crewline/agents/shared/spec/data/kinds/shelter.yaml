title: Animal shelter
words: animal shelter, animal rescue, dog rescue, cat rescue, pet rescue, pet adoption, приют для животных, приют
trade: true
entities: [animal, adopter, adoption, vaccination, volunteer]
means:
  animal: pet, dog, cat
  adopter: customer, owner
tables:
  animal:
    fields:
      name: $name
      species: string
      breed: string
      arrived_on: $today
      status: [in care, fostered, adopted]
      notes: text
  adopter:
    fields: {name: $name, email: email, phone: $phone, address: string}
  adoption:
    fields: {animal: {to: animal, required: true}, adopter: {to: adopter, required: true}, date: $today, fee: $money}
