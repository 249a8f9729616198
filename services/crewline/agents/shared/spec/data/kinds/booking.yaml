title: Booking
words: >
  booking system, booking app, booking service, booking platform, booking tool, booking site,
  appointment booking,
  reservation system, reservation app, система бронирования, сервис бронирования, онлайн запись
entities: [customer, resource, booking]
core: [booking]
subject: resource
