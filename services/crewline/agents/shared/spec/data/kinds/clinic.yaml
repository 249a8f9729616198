title: Clinic
words: >
  clinic, medical practice, medical centre, medical center, doctor's office, doctor's surgery, gp practice,
  dental practice, dental office, dental surgery, dentistry, dental clinic, hospital, physio, physiotherapy,
  physical therapy, therapy practice, counselling, counseling, chiropractic, optometry, patient management,
  клиника, поликлиника, больница, стоматология, медицинский центр, медцентр
trade: true
entities: [patient, doctor, service, appointment, prescription]
means:
  patient: customer
  doctor: practitioner, therapist, physiotherapist, clinician, provider
  service: treatment, procedure, процедура
  appointment: booking, session, consultation
note: every account that signs in can read the medical records
tables:
  patient:
    fields:
      {name: $name, birth_date: date, phone: $phone, email: email, address: string, insurance_number: string,
       allergies: text, notes: text}
  appointment:
    fields:
      patient: {to: patient, required: true}
      doctor: {to: doctor, required: true}
      service: {to: service}
      starts_at: $moment
      status: [booked, completed, cancelled]
      notes: text
  prescription:
    words: назначение врача
    fields:
      patient: {to: patient}
      pet: {to: pet}
      doctor: {to: doctor}
      medicine: $name
      dosage: string
      date: $today
