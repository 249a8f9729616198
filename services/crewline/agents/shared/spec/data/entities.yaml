# The tables that many kinds of app share. README.md explains the keys.

customer:
  words: client, buyer, клиент, покупатель, заказчик, клиентская база
  fields:
    name: $name
    email: $email
    phone: $phone
    address: string
    notes: text
company:
  words: organization, organisation, компания, организация, контрагент
  fields: {name: $unique_name, website: string, phone: $phone, address: string}
contact:
  words: address book, contact book, phone book, контакт, записная книжка
  fields: {name: $name, company: {to: company}, customer: {to: customer}, email: email, phone: $phone, notes: text}
lead:
  words: prospect, лид
  fields:
    name: $name
    email: email
    phone: $phone
    source: string
    status: {choices: [new, contacted, qualified, lost], required: true, default: new}
deal:
  words: opportunity, сделка
  fields:
    title: $name
    customer: {to: customer}
    company: {to: company}
    contact: {to: contact}
    amount: $money
    stage: {choices: [new, proposal, negotiation, won, lost], required: true, default: new}
    close_date: date
category:
  words: категория, рубрика
  fields: {name: $unique_name, description: text}
product:
  words: goods, item, merchandise, товар, продукт, продукция, номенклатура
  fields:
    name: $name
    sku: {label: SKU, unique: true, max_length: 40}
    price: $price
    category: {to: category}
    supplier: {to: supplier}
    description: text
order:
  words: заказ
  fields:
    customer: {to: customer, required: true}
    order_date: $today
    status:
      choices: [new, paid, shipped, completed, cancelled]
      required: true
      default: new
      transitions: {new: [paid, cancelled], paid: [shipped, cancelled], shipped: [completed]}
    total: {compute: sum(order_line.amount)}
    notes: text
  fields_without:
    order_line: {amount: $money}
order_line:
  words: order item, line item, позиция заказа, строка заказа
  part_of: [order, product]
  lines_of: order
  automatic: true
  fields:
    order: {to: order, required: true, on_delete: cascade}
    product: {to: product, required: true}
    quantity: {type: integer, required: true, min: 1, default: 1}
    unit_price: {type: decimal, required: true, min: 0, copy_from: product.price}
    amount: {compute: quantity * unit_price}
invoice:
  words: счет, инвойс
  fields:
    number: {required: true, unique: true, max_length: 40}
    customer: {to: customer, required: true}
    order: {to: order}
    job: {to: job}
    case: {to: case}
    project: {to: project}
    work_order: {to: work_order}
    repair: {to: repair}
    amount: $price
    issue_date: $today
    due_date: date
    status:
      choices: [draft, sent, paid, cancelled]
      required: true
      default: draft
      transitions: {draft: [sent, cancelled], sent: [paid, cancelled]}
  rules: [ordered: [issue_date, due_date]]
payment:
  words: платеж
  note: payments are records typed in by hand; the app takes no money
  fields:
    customer: {to: customer}
    order: {to: order}
    invoice: {to: invoice}
    lease: {to: lease}
    booking: {to: booking}
    rental: {to: rental}
    student: {to: student}
    member: {to: member}
    tenant: {to: tenant}
    amount: $price
    date: $today
    method: {choices: [cash, card, transfer], required: true, default: transfer}
expense:
  words: spending, расход, трата
  fields: {title: $name, amount: $price, date: $today, category: {to: category}, employee: {to: employee}}
contract:
  words: договор, контракт
  fields: {number: $unique_name, customer: {to: customer}, amount: $money, start_date: date, end_date: date}
  rules: [ordered: [start_date, end_date]]
review:
  words: отзыв
  fields:
    product: {to: product, on_delete: cascade}
    book: {to: book, on_delete: cascade}
    customer: {to: customer}
    rating: {type: integer, required: true, min: 1, max: 5}
    body: text
shipment:
  words: delivery, отгрузка, доставка
  part_of: [order]
  fields: {order: {to: order, required: true}, carrier: string, tracking_number: string, date: $today}
supplier:
  words: vendor, поставщик
  fields: {name: $name, email: $email, phone: $phone}
warehouse:
  words: склад
  fields: {name: $unique_name, address: string}
stock_movement:
  words: movement, движение товаров, движение, перемещение
  part_of: [product]
  fields:
    product: {to: product, required: true}
    warehouse: {to: warehouse}
    direction: {choices: [in, out], required: true, default: in}
    quantity: {type: integer, required: true, min: 1}
    date: $today
    notes: text
department:
  words: отдел, подразделение
  fields: {name: $unique_name}
employee:
  words: staff, staff member, team member, worker, assignee, сотрудник, работник, персонал, исполнитель
  fields: {name: $name, email: $email, phone: $phone, position: string, department: {to: department}}
user:
  words: пользователь
  note: users are plain records, apart from the accounts that sign in
  fields: {name: $name, email: $email}
agent:
  words: support agent, operator, агент, оператор
  fields: {name: $name, email: $email}
ticket:
  words: support ticket, support request, тикет, заявка, обращение
  note: tickets are support requests, unless their fields are listed
  fields:
    subject: $name
    customer: {to: customer}
    user: {to: user}
    agent: {to: agent, on_delete: set_null}
    category: {to: category}
    status: {choices: [open, pending, solved, closed], required: true, default: open}
    priority: $priority
    description: text
reply:
  words: ответ
  part_of: [ticket]
  comments: true
  fields:
    ticket: {to: ticket, required: true, on_delete: cascade}
    written_by: string
    body: $body
    written_at: $now
author:
  words: writer, автор, писатель
  fields: {name: $name, biography: text}
book:
  words: книга
  fields:
    title: $name
    author: {to: author}
    category: {to: category}
    isbn: {label: ISBN, unique: true, max_length: 20}
    year: integer
member:
  words: reader, borrower, patron, читатель, участник
  fields: {name: $name, email: $email, phone: $phone}
loan:
  words: borrowing, lending, выдача, выдача книг
  part_of: [book, member]
  automatic: true
  fields:
    book: {to: book, required: true}
    member: {to: member, required: true}
    loan_date: $today
    due_date: date
    return_date: date
  rules: [ordered: [loan_date, due_date], ordered: [loan_date, return_date]]
post:
  words: article, blog post, пост, статья, публикация
  fields:
    title: $name
    author: {to: author}
    user: {to: user}
    category: {to: category}
    status: {choices: [draft, published], required: true, default: draft}
    published_at: datetime
    body: $body
comment:
  words: комментарий
  comments: true
  fields:
    post: {to: post, on_delete: cascade}
    task: {to: task, on_delete: cascade}
    ticket: {to: ticket, on_delete: cascade}
    written_by: string
    body: $body
    written_at: $now
tag:
  words: label, тег, метка
  fields: {name: $unique_name}
post_tag:
  part_of: [post, tag]
  automatic: true
  fields:
    post: {to: post, required: true, on_delete: cascade}
    tag: {to: tag, required: true, on_delete: cascade}
  link: true
resource:
  words: ресурс
  fields: {name: $unique_name, capacity: $count, description: text}
room:
  words: meeting room, hotel room, conference room, комната, переговорная, переговорка, зал, номер отеля
  fields: {name: $unique_name, capacity: $count, price: $money, description: text}
guest:
  words: гость, постоялец
  fields: {name: $name, email: $email, phone: $phone}
service:
  words: услуга
  fields: {name: $unique_name, price: $money, duration_minutes: {type: integer, min: 1}, description: text}
booking:
  words: reservation, бронирование, бронь
  note: bookings that overlap are not refused
  fields:
    resource: {to: resource}
    room: {to: room}
    service: {to: service}
    customer: {to: customer}
    guest: {to: guest}
    member: {to: member}
    starts_at: $moment
    ends_at: $moment
    status: {choices: [requested, confirmed, cancelled], required: true, default: requested}
    notes: text
  rules: [ordered: [starts_at, ends_at]]
rental:
  words: аренда, прокат
  fields: {customer: {to: customer}, start_date: $today, end_date: date, price: $money, notes: text}
  rules: [ordered: [start_date, end_date]]
patient:
  words: пациент
  fields: {name: $name, birth_date: date, phone: $phone, email: email, notes: text}
doctor:
  words: physician, dentist, vet, врач, доктор
  fields: {name: $name, specialty: string, phone: $phone}
appointment:
  words: visit, прием, визит, запись на прием
  fields:
    patient: {to: patient}
    customer: {to: customer}
    pet: {to: pet}
    doctor: {to: doctor}
    stylist: {to: stylist}
    service: {to: service}
    starts_at: $moment
    notes: text
owner:
  words: владелец, хозяин
  fields: {name: $name, email: $email, phone: $phone}
pet:
  words: питомец
  fields: {name: $name, species: string, birth_date: date, owner: {to: owner}, customer: {to: customer}}
project:
  words: проект
  fields: {name: $unique_name, customer: {to: customer}, due_date: date, description: text}
task:
  words: issue, bug, задача
  fields:
    title: $name
    project: {to: project}
    category: {to: category}
    customer: {to: customer}
    deal: {to: deal}
    assignee: {to: employee, on_delete: set_null}
    user: {to: user, on_delete: set_null}
    status: {choices: [to do, in progress, done], required: true, default: to do}
    priority: $priority
    due_date: date
    description: text
task_tag:
  part_of: [task, tag]
  automatic: true
  fields: {task: {to: task, required: true, on_delete: cascade}, tag: {to: tag, required: true, on_delete: cascade}}
  link: true
note:
  words: заметка
  fields:
    title: $name
    customer: {to: customer, on_delete: cascade}
    contact: {to: contact}
    task: {to: task, on_delete: cascade}
    body: text
event:
  words: событие, мероприятие
  fields: {title: $name, starts_at: $moment, ends_at: datetime, location: string, description: text}
  rules: [ordered: [starts_at, ends_at]]
teacher:
  words: instructor, tutor, учитель, преподаватель
  fields: {name: $name, email: $email, phone: $phone}
student:
  words: pupil, студент, ученик
  fields: {name: $name, email: $email, phone: $phone}
course:
  words: курс
  fields: {title: $name, teacher: {to: teacher}, start_date: date, description: text}
enrollment:
  words: enrolment, зачисление
  part_of: [student, course]
  automatic: true
  fields:
    student: {to: student, required: true, on_delete: cascade}
    course: {to: course, required: true}
    date: $today
  rules: [unique: [student, course]]
data_source:
  words: источник данных
  fields: {name: $unique_name, description: text}
metric:
  words: kpi, метрика, показатель
  fields: {name: $unique_name, data_source: {to: data_source}, unit: string, description: text}
measurement:
  words: data point, измерение, замер
  part_of: [metric]
  fields: {metric: {to: metric, required: true}, value: {type: float, required: true}, measured_at: $now}
car:
  words: автомобиль, машина
  fields: &vehicle {name: $name, plate: $code, make: string, model: string, year: integer, notes: text}
van:
  words: фургон
  fields: *vehicle
truck:
  words: lorry, грузовик
  fields: *vehicle
bus:
  words: автобус
  fields: {name: $name, plate: $code, seats: $count, notes: text}
apartment:
  words: квартира
  fields: {name: $name, address: string, bedrooms: $number, rent: $money, notes: text}
device:
  words: устройство
  fields: &device {name: $name, model: string, serial_number: $code, purchase_date: date, notes: text}
laptop:
  words: ноутбук
  fields: *device
machine:
  words: станок
  fields: *device
instrument:
  fields: *device
tool:
  fields: *device
artwork:
  fields: {title: $name, artist: {to: artist}, year: integer, medium: string, value: $money, notes: text}
recipe:
  words: рецепт
  fields: {name: $name, servings: $count, minutes: $number, instructions: text}
ingredient:
  words: ингредиент
  fields: {name: $name, recipe: {to: recipe}, amount: string}
material:
  words: материал
  fields: {name: $name, supplier: {to: supplier}, unit: string, price: $money, in_stock: $measure}
medicine:
  words: medication, drug, лекарство
  fields: {name: $name, strength: string, price: $money, in_stock: $number}
permit:
  fields: {name: $name, vehicle: {to: vehicle}, start_date: $today, end_date: date}
sample:
  fields: {name: $name, source: string, received_on: $today, notes: text}
boat:
  words: лодка, катер
  fields: {name: $name, model: string, seats: $count, notes: text}
bike:
  words: bicycle, велосипед
  fields: {name: $name, model: string, size: string, notes: text}
