# Kinds of app.
#   words      what a request may call it, in any inflected form
#   ambiguous  words that also name other software, so they count only with support from the rest
#   entities   what it has when the request lists fewer than two tables
#   core       what it has even when the request lists its own tables
#   instead_of_core  tables that make the core needless when the request lists one
#   subject    a placeholder entity, which gives way to the thing that the request names
#   note       a limit that whoever asks for it should hear

crm:
  title: CRM
  words: >
    crm, customer relationship management, customer relationship manager, срм, црм, црмка,
    управление взаимоотношениями с клиентами
  entities: [customer, product, order]
  core: [customer]
  instead_of_core: [contact, company, lead, patient, student, guest, member]
shop:
  title: Shop
  words: >
    shop, store, webshop, web shop, online shop, online store, ecommerce, e commerce, bookshop, bookstore,
    магазин, интернет магазин, онлайн магазин
  entities: [customer, category, product, order]
  core: [product, order]
  note: the shop is a back office for staff, with no storefront, cart or checkout
inventory:
  title: Inventory
  words: >
    inventory, stock, stock control, stock keeping, warehouse management, warehouse, wms, склад,
    складской учет, складская система, учет склада, учет на складе, управление складом, инвентаризация,
    инвентарь
  entities: [product, warehouse, supplier, stock_movement]
  core: [product, stock_movement]
  note: stock movements are recorded, but not summed into stock levels
helpdesk:
  title: Helpdesk
  words: >
    helpdesk, help desk, service desk, support desk, ticketing, ticket system, ticket tracker, support system,
    customer support, хелпдеск, техподдержка, служба поддержки, техническая поддержка, тикет система,
    система заявок
  entities: [customer, agent, ticket, reply]
  core: [ticket]
library:
  title: Library
  words: library management, library system, lending library, library catalogue, library catalog, библиотечный
  ambiguous: library, библиотека
  entities: [author, book, member, loan]
  core: [book]
  instead_of_core: [album, song, movie, film, recipe, document]
blog:
  title: Blog
  words: blog, weblog, blogging, blog engine, blogging engine, блог
  entities: [author, category, post, comment]
  core: [post]
  note: the blog's pages are for editing posts; there is no public site
booking:
  title: Booking
  words: >
    booking system, booking app, booking service, booking platform, booking tool, booking site,
    appointment booking,
    reservation system, reservation app, система бронирования, сервис бронирования, онлайн запись
  entities: [customer, resource, booking]
  core: [booking]
  subject: resource
task_tracker:
  title: Task tracker
  words: >
    task tracker, task tracking, task manager, task management, todo, to do list, to do app, project management,
    project tracker, issue tracker, bug tracker, трекер задач, таск трекер, менеджер задач, список дел,
    управление задачами, управление проектами, планировщик задач, баг трекер, задачник
  entities: [project, employee, task]
  core: [task]
analytics:
  title: Analytics
  words: analytics, аналитика, аналитический
  entities: [data_source, metric, measurement]
  core: [metric, measurement]
  note: analytics stores metrics and their measurements, and charts only how many there are by month
