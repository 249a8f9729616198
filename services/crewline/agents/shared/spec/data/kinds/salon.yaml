title: Salon
words: >
  salon, hair salon, beauty salon, nail salon, hairdressing, barbershop, barber shop, spa, beauty parlour,
  massage studio, massage therapy, tattoo studio, tattoo shop, салон красоты, парикмахерская, барбершоп, спа
trade: true
entities: [client, stylist, service, appointment]
means:
  client: customer
  stylist: employee, barber, hairdresser, beautician, therapist, artist, мастер
  service: treatment, процедура
  appointment: booking, session, запись
tables:
  client:
    fields: {name: $name, phone: $phone, email: email, notes: text}
  stylist:
    words: стилист, парикмахер
    fields: {name: $name, phone: $phone, email: email}
  appointment:
    fields:
      client: {to: client, required: true}
      stylist: {to: stylist}
      service: {to: service}
      starts_at: $moment
      price: $money
      status: [booked, completed, cancelled]
      notes: text
