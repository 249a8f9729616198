title: Vet practice
words: >
  vet practice, vet clinic, vet surgery, vet's office, veterinary, veterinary practice, veterinary clinic,
  animal hospital, animal clinic, pet clinic, ветклиника, ветеринарная клиника, ветлечебница
trade: true
entities: [owner, pet, vet, appointment, vaccination]
means:
  owner: customer
  pet: patient, animal, dog, cat
  vet: doctor, veterinarian, ветеринар
  appointment: booking, consultation
tables:
  vet:
    fields: {name: $name, phone: $phone, email: email}
  pet:
    fields:
      {name: $name, owner: {to: owner, required: true}, species: string, breed: string, birth_date: date,
       microchip_number: string, notes: text}
  appointment:
    fields:
      pet: {to: pet, required: true}
      vet: {to: vet}
      service: {to: service}
      starts_at: $moment
      reason: string
      status: [booked, completed, cancelled]
      notes: text
  vaccination:
    words: vaccine, immunization, immunisation, прививка, вакцинация
    fields:
      {pet: {to: pet}, animal: {to: animal}, patient: {to: patient}, child: {to: child}, vaccine: $name,
       date: $today, next_due: date}
