# The words of requests, beside the catalogue's own. Each stands for all its inflected forms, and the longest
# match wins.

# Words that join the phrases of a request.
connectors:
  with: >
    with, including, include, plus, featuring, containing, contain, such as, along with, as well as, add, covering, с, со,
    включая, плюс, добавь, добавить, а также
  and: and, also, then, и, также, еще
  or: or, nor, или, ни
  but: but, but only, however, но, а, однако
  without: >
    without, except, except for, excluding, exclude, minus, skip, omit, leave out, apart from, other than, remove,
    drop, instead of, rather than, без, кроме, за исключением, исключая, исключить, убери, вместо
  "no": no, not, don't, dont, doesn't, never, neither, no need for, не, нет
  unneeded: >
    not needed, not required, not necessary, aren't needed, isn't needed, unnecessary, не нужен, не нужны,
    не надо, не требуется, не требуются
  for: for, sell, selling, для, под, по продаже
  to: to, of, via, by, per, from, in, into, on, at, against, using, through, like, about, в, во, на, через, по, из, к, от, о, как
  that: that, which, where, so that, so, when, who, if, который, где, чтобы, когда, если
  keep: >
    track, tracking, keep track of, keeping track of, manage, managing, to store, that stores, storing, to keep,
    keeping, keep tabs on, to record, to log, to list, to organize, to organise, to catalog, to catalogue, to monitor,
    to schedule, to handle, to plan, log of, record of, collection of, directory of, tracker for,
    list of, table of, table for, table called, table named, database of,
    catalog of, catalogue of, register of, учет, учитывать, управление, управлять, хранение, хранить, вести,
    ведение, отслеживать, отслеживание, список, реестр, каталог, таблица, справочник
  has: has, have, having, own, place, submit, teach, bring, bring in, receive, имеет, имеют, есть
  belongs: >
    belong to, belonging to, assigned to, linked to, related to, tied to, attached to, owned by, part of, located in,
    stored in, kept in, live in, work in, work at, work for, play for, run by, led by, taught by, managed by,
    handled by, done by, made by, written by, driven by, supplied by, come from,
    принадлежит, принадлежат, относится к, закреплен за, закреплена за, привязан к

# What one kind of record does with another, by the table that keeps it: "customers rent boats".
verbs:
  rental: rent, hire, lease, арендуют, берут напрокат
  booking: book, reserve, бронируют
  loan: borrow, check out, take out
  order: order, buy, заказывают, покупают
  attendance: attend, посещают
  enrollment: enroll in, enrol in, take, sign up for, register for, записываются на
  donation: donate to, give to
  application: apply for, apply to

# Turns of phrase, each a regular expression and the plainer words that are read in its place.
idioms:
  '\b(order|reservation|appointment|recipe) (?:book|box)\b': '\1 list'
  '\breading (list|log)\b': book \1
  '\b(?:I|we) (?:rent|hire) out\b': customers rent
  '\btime tracking\b': time tracker
  '\b(\w{1,20})/(\w{1,20}) (result|status)\b': '\3 (\1|\2)'
  ':\s?([\w-]{1,20}(?:, [\w-]{1,20}){0,8}),? or ([\w-]{1,20})(?=[,.;]| and|$)': ' (\1, \2)'
  '\b(\w{1,20}) in and out\b': '\1_in, \1_out'
  '\b(first|start|arrival|check-?in|pick-?up|min|minimum) (?:and|&) ([\w-]{1,12}) (name|date|time|price|age)s?\b':
    '\1 \3, \2 \3'
  '\b(?:whether|(?<=, )if|(?<=and )if)(?: or not)? (?:it|they)(?:''s|''re|''ve)?(?: (?:is|are|was|were|has|have|had|been))* (\w+)(?: yet)?(?: or not)?':
    '\1 (yes/no)'
  '\b(\w{1,20}) or not\b': '\1 (yes/no)'
  '\bwhen (?:it|they|I|we)(?: (?:is|are|was|were))? (last )?(\w+ed|due|expires?|bought|sold|paid)(?: it| them)?(?=[,.;]| and|$)':
    '\1\2 (date)'
  '\bwhere (?:it|they|each one)(?:''s|''re| is| are)(?: stored| kept| located)?(?=[,.;]| and|$)': location (string)
  '\bwho (?:it|they|each one|each)(?:''s|''re| is| are| was| were) (\w+) (to|by)\b': '\1_\2 (string)'
  '\bwho (\w+ed|bought|sold|made|paid) (?:it|them|each one|each|what)(?=[,.;]| and|$)': '\1_by (string)'
  '\bwho (?:has|have) (?:it|them|each one|which one|which|what)(?=[,.;]| and|$)': held_by (string)
  '\bhow much (?:it|they|I|we|each one) (paid|cost|costs|gave|owe|owes|spent)\b': amount (money)
  '\bhow many (?:I|we) have\b': quantity
  '\b(?:I|we)(?:''ve| have)? (?:read|watched|own|owned|bought|sell|make|use|offer)(?=[,.;:]| with| and| -| \(|$)': ''

roles:
  only: only, just, только, лишь
  naming: called, named, titled, call it, name it, под названием, назови, назвать, по имени
  nothing_else: nothing else, nothing more, больше ничего
  modal: can, could, should, must, may, will, able, может, могут, должен, должны
  # Words that ask for nothing by themselves.
  filler: >
    a, an, the, i, i'd, i'm, we, we'd, me, us, my, our, your, their, its, it, it's, they, them, this, these, you,
    please, thanks, thank you, hi, hello, hey, would, do, does, be, is, are, am, there, let's, want, need,
    would like, i'd like, we'd like, looking for, asked for, help, create, make, build, generate, write, develop,
    design, set up, setup, give, get, start, run, use, new, simple, small, basic, little, tiny, minimal, quick,
    plain, few, lot, lots of, couple of, something, way, stuff, things, can you, could you, really, currently, usual,
    various, different, exactly, easily, mostly, mainly, we're, i've, we've, got, his, her, i own, we own, running,
    один, одного, одной, одному, records, info, some, any, all, each, every, many, several, multiple, one, both, following, web based, online, internal,
    personal, management, database, db, keep, everything, data, information, details, etc, support for,
    создать, создай, создайте, сделать, сделай, сделайте, построить, построй, разработать, разработай, написать,
    напиши, сгенерируй, сгенерировать, собери, хочу, хотим, хотел, бы, нужен, нужна, надо, мне, нам, я, мы, у, мой,
    моя, мою, моего, моей, моих, наш, нашего, свой, своих, пожалуйста, спасибо, привет, простой, простого, небольшой,
    небольшого, маленький, новый, базовый, онлайн, база, база данных, каждый, каждого, все, всех, много, несколько,
    можно, быть, был, будет, будут, их, его, ее, внутренний, личный
  # Words for the app or its parts. They ask for something only as an item of a list: "guests and tables".
  generic: >
    app, application, system, tool, software, platform, program, solution, mvp, prototype, site, website, web app,
    web application, web service, manager, tracker, table, entity, field, record, list, catalog, catalogue,
    directory, registry, register, organizer, planner, column, collection, spreadsheet, sheet, portal, admin tool,
    roster, schedule, scheduler, checklist, watchlist, form, журнал, приложение, веб приложение, система, программа, сервис, платформа,
    сайт, трекер, менеджер, поле, полями
  # After a table's name they ask for nothing. After other words they are the table: "a fuel log".
  log: log, log book, logbook, diary, journal, history
  # They ask for nothing in the plural too, where other such words would name a table.
  idle_plural: records, things, lots, thanks, details, needs, wants, his, does
  each: each, every, one, каждый, каждого, один, одного, одной, одному
  # What follows is who the app is for.
  self: i'm a, i'm an, i am a, i am an, we're a, we're an, we are a, we are an, i work as, as a, i run, we run
  their: their, its, их
  several: many, several, multiple, few
  # They mean comments where they belong to a table, as in "tickets with messages".
  like_comments: message, remark, discussion
  # Tables that the catalogue has in one narrow sense, which holds only beside what they are part of.
  narrow: loan, shipment, measurement, order line
  # Nouns that name many records with no plural ending.
  collective: staff, personnel, equipment, attendance, stock, feedback, livestock, maintenance, gear, furniture, crew
  # Events at which several people are.
  gathering: rehearsal, performance, gig, meeting, practice session, hike, tour
  # Words that ask for nothing where they open a request, and elsewhere are tables.
  opening: project, service, проект
  # What every app has.
  provided: >
    api, rest, rest api, restful, json api, http api, crud, fastapi, streamlit, sqlalchemy, alembic, python, sqlite,
    postgres, postgresql, sql, migration, test, unit test, integration test, pytest, openapi, swagger,
    documentation, readme, pagination, paging, validation, backend, back end, frontend, front end, ui, web ui,
    interface, web interface, user interface, admin panel, admin, login, log in, logon, sign in, auth,
    authentication, authorization, jwt, password, role, access control, user account, multi user, import, export,
    csv, excel, search, filter, filtering, sort, sorting, chart, dashboard, mysql, docker, ci, demo data,
    sample data, dockerfile, xlsx,
    апи, тест, миграция, документация, интерфейс, веб интерфейс, админка, пагинация, питон, бэкенд, авторизация,
    аутентификация, вход, логин, пароль, роль, права доступа, импорт, экспорт, выгрузка, поиск, фильтр, сортировка,
    диаграмма, дашборд
  # What no app has. These never become tables, however they are listed.
  feature: >
    sign up, signup, registration, oauth, sso, 2fa, permission, multi tenant, multitenant, secure, security,
    encryption, billing, stripe, paypal, checkout, cart, shopping cart, online payment, card payment,
    payment processing, payment gateway, pay, email, e mail, mail, newsletter, sms, push, notification, reminder,
    alert, chat, messaging, telegram, slack, whatsapp, webhook, integration, sync, pdf, print, printing, upload,
    attachment, file, image, photo, video, report, reporting, graph, statistics, stats, analytics, forecast,
    calendar, kanban, board, gantt, timeline, map, gps, geolocation, barcode, qr, scanner, scanning, mobile, ios,
    android, iphone, desktop, offline, pwa, react, vue, angular, svelte, next js, node, django, flask, rails, java,
    javascript, typescript, php, go, golang, rust, mongodb, oracle, redis, kafka, graphql, grpc, websocket,
    microservice, kubernetes, aws, cloud, deploy, deployment, backup, cache, caching, audit,
    versioning, workflow, approval, automation, sla, escalation, ai, ml, llm, machine learning, recommendation,
    blockchain, crypto, real time, realtime, dark mode, theme, localization, translation, multilingual, i18n, seo,
    rss, markdown, editor, storefront, leaderboard, time tracking, order tracking, pipeline, funnel, plugin,
    payroll, saas, voice, automatic, automatically, automated, recurring, overdue, duplicate, low stock, send, notify,
    remind, calculate, predict, prevent, detect, compare, rank, show me, see, tell,
    регистрация, личный кабинет, оплата, биллинг, эквайринг, корзина, почта, рассылка, смс, уведомление,
    напоминание, чат, телеграм, интеграция, синхронизация, печать, загрузка, вложение, файл, фото, отчет,
    отчетность, график, статистика, аналитика, календарь, канбан, карта, штрихкод, мобильный, 1с,
    резервное копирование, история, ии, нейросеть, темная тема, воронка
  # Programs that are not tables behind pages.
  other_software: >
    game, bot, chatbot, compiler, interpreter, parser, script, cli, command line, sdk, framework, driver, kernel,
    operating system, browser, extension, emulator, simulator, calculator, converter, generator, scraper, crawler,
    engine, editor, plugin, player, proxy, logo, poem, essay, landing page, package manager, window manager,
    key value store, data store, vector store, object store, neural network,
    игра, бот, чат бот, компилятор, парсер, скрипт, фреймворк, драйвер, симулятор, калькулятор, конвертер,
    генератор, движок, редактор, плеер, логотип, лендинг
  # Who an app is for.
  domain: >
    business, company, firm, team, startup, agency, office, organization, nonprofit, charity, club, community,
    school, university, college, clinic, hospital, dentist, dental, vet, veterinary, medical, pharmacy, gym,
    fitness, yoga, studio, salon, barbershop, spa, hotel, hostel, restaurant, cafe, bakery, marina, garage,
    workshop, farm, factory, church, museum, theatre, cinema, real estate, realtor, law, lawyer, insurance, sales,
    marketing, hr, retail, wholesale, freelancer, freelance, consultant, facility, dry cleaner, laundry,
    car wash, cemetery, stable, family, home, town, city, village, local, public,
    travel, support, coworking, b2b, by the hour, by the day, by the week, myself, shop, store, магазин, barber, zoo, practice, centre, center, association, society, league,
    lab, laboratory, academy, gallery, brewery, winery, bar, pub, nursery, shelter, camp, council, household,
    бизнес, компания, фирма, команда, агентство, офис, отдел продаж, клуб, школа, университет, клиника, больница,
    стоматология, ветклиника, аптека, спортзал, фитнес, студия, салон, салон красоты, отель, гостиница, ресторан,
    кафе, кофейня, пекарня, автосервис, мастерская, ферма, завод, музей, недвижимость, дом, семья, школьный,
    автошкола
  # What a shop may sell, besides the shapes' items. A shop of anything else may be no shop, as a pawn shop is not.
  goods: >
    book, gift, craft, candle, hardware, grocery, food, pet, sports, electronics, jewelry, jewellery, clothing, fashion,
    furniture, music, record, art, tea, cheese, chocolate, soap, antique, vintage, corner, convenience, liquor, одежда

# Words that surely name records, by their shape. "english = russian" makes the two one table. A table that the
# catalogue lacks gets its shape's `fields`. In
# "A with B", the one whose shape comes later here refers to the other.
shapes:
  place:
    fields: {name: {required: true}, description: text}
    words: >
      location = место, venue = площадка, branch = филиал, building = здание, property = объект, house,
      apartment = квартира, country = страна, region = регион, shelf = полка, court = корт, desk = стол, route = маршрут,
      room, warehouse, greenhouse = теплица, garden, plot, orchard, zone, campaign = кампания, tournament = турнир,
      event, project, course, category, genre = жанр, brand = бренд, season, album = альбом, playlist, conference,
      exhibition, concert, wedding, sprint = спринт, budget = бюджет, account, vacancy = вакансия, menu, site,
      store, shop, office, school, restaurant, hotel, clinic, farm, ward, flat, unit, berth, cabin,
      field, pitch, studio, hall, spot, parking space, bed, hive, tank, vineyard, program, programme, workshop,
      podcast, show, series, topic, fund, scholarship, channel
  group:
    fields: {name: {required: true}, description: text}
    words: group = группа, class = класс, team = команда, department, family, household, committee, squad
  person:
    fields: {name: {required: true}, email: email, phone: string, notes: text}
    words: >
      person = человек, driver = водитель, courier = курьер, tenant = арендатор, landlord, actor = актер,
      artist = художник, player = игрок, coach = тренер, trainer, speaker = докладчик, attendee, participant,
      volunteer = волонтер, donor = донор, sponsor = спонсор, partner = партнер, contractor = подрядчик,
      candidate = кандидат, applicant, subscriber = подписчик, child, kid, parent, guardian, visitor = посетитель,
      resident, technician, mechanic, engineer, inspector, cleaner, pilot, nurse, therapist, mentor, musician, friend,
      passenger, athlete, runner, rider, guide, freelancer, manufacturer = производитель, producer, neighbour, neighbor, gardener, researcher, publisher = издательство,
      reviewer, judge, officer, supervisor, manager, caregiver, carer, counselor, counsellor, mentee, intern, trainee,
      learner, traveler, traveller, photographer, designer, developer, chef, cook, waiter, farmer, grower,
      seller, renter, holder, investor, funder, beneficiary, recipient, alumnus, alumni, referee, performer, singer,
      dancer, director, translator, lawyer, broker, distributor, carrier, exhibitor, organizer, camper, swimmer,
      customer, company, contact, lead, supplier, employee, user, agent, author, member, guest, patient, doctor, owner,
      teacher, student
  item:
    fields: {name: {required: true}, notes: text}
    words: >
      boat = лодка = катер, yacht = яхта, ship = корабль, car = автомобиль = машина, vehicle = транспорт, van = фургон,
      truck = грузовик, trailer, bike = велосипед, bicycle, scooter = самокат, bus = автобус, plane = самолет, kayak,
      asset = актив, device = устройство, equipment = оборудование, machine = станок, computer = компьютер,
      laptop = ноутбук, instrument, key, locker, part = деталь = запчасть, material = материал, movie = фильм, film,
      song = песня, painting = картина, artwork, magazine, recipe = рецепт, ingredient = ингредиент, dish = блюдо, meal,
      wine = вино, beer, cake = торт, plant = растение, flower = цветок, tree = дерево, crop, seed, animal = животное,
      dog = собака, cat = кошка, horse = лошадь, cow, shoe = обувь, clothes, toy = игрушка, board game, video game,
      exercise = упражнение, habit = привычка, goal = цель, idea = идея, milestone = этап, risk = риск,
      document = документ, license = лицензия, medicine = лекарство, medication, question = вопрос, menu item, plan,
      tool, monitor, printer, server, sensor, meter, camera, tablet, appliance, forklift, tractor, motorcycle, drone,
      container, pallet, box, package, parcel, keg, bottle, supply, chemical, sample, uniform, costume, furniture,
      permit, certificate, certification, policy, warranty, voucher, coupon, gift card, card, badge, domain, skill,
      chore, episode, chapter, stamp, coin, vinyl, comic, sheep, goat, pig, chicken, bird, fish, drug, product, book, pet
  event:
    fields: {date: {type: date, required: true, default: today}, notes: text}
    words: >
      flight = рейс, trip = поездка, journey, ride, tour = тур, match = матч, workout = тренировка, session,
      lesson = урок = занятие, exam = экзамен, job, interview = собеседование, meeting = встреча,
      call = звонок, activity, return = возврат, complaint = жалоба, incident = инцидент, accident, repair = ремонт,
      inspection = осмотр, shift = смена, membership = абонемент, subscription, prescription, vacation = отпуск,
      absence, case, viewing = показ, lease, attendance = посещение, check in, check out, assignment, request, application,
      submission, entry, harvest, treatment, vaccination, maintenance, rehearsal, performance, delivery,
      pickup, transfer, adoption, sighting, assessment, timesheet, log, diary, journal, history, order, booking, rental, appointment,
      experiment, burial, walk, run, drive, hike, dive, move, wash, cleaning, check, checkup, consultation, follow up, referral,
      nomination, vote, survey, response, inquiry, enquiry, training, practice session, gig, talk, stay, checkout, batch,
      breakdown, calibration, observation, outage, defect, violation, feeding, planting, dose, handover, leave, action,
      loan, review, shipment, enrollment, contract
  reading:
    fields: {value: {type: float, required: true}, date: {type: date, required: true, default: today}, notes: text}
    words: reading, measurement, result, test result, score, grade = оценка
  money:
    fields:
      amount: {type: decimal, required: true, min: 0}
      date: {type: date, required: true, default: today}
      notes: text
    words: >
      donation = пожертвование, gift, pledge, grant, quote, estimate, purchase = покупка = закупка, purchase order,
      sale = продажа, transaction = транзакция, fine = штраф, claim, refund, bill, receipt, deposit, income, payout,
      contribution, bid, offer, commission, repayment, installment, instalment, dues, payslip, payment, invoice, expense
  line:
    fields: {description: {required: true}, quantity: {type: integer, min: 1, default: 1}, price: decimal}
    words: line item, line

# Plurals that only add an "s", though they end as "knives" or "cities" do.
plain_plurals: >
  drives, caves, valves, olives, gloves, stoves, waves, leaves, curves, sleeves, groves, alcoves, cookies, pies, ties,
  smoothies, brownies, calories, rookies, hoodies, selfies, bases, niches, caches, quiches, canoes

# Links between shapes that are made, in this order, where nothing else joins two tables.
likely_links:
  [person > group, item > place, event > item, event > group, event > person, event > place,
   reading > person, reading > item, reading > event, reading > group, reading > place, money > person,
   money > item, money > group, money > place, money > event, line > money, line > event, item > person]

# Names of fields by the type that they suggest. "english = russian" makes the two one field.
fields:
  string: >
    name = имя = название = наименование = фио, title = заголовок, subject = тема, phone = phone number = телефон,
    address = адрес, city = город, country = страна, color = colour = цвет, model = модель, make = марка,
    brand = бренд, code = код, number = номер, sku = артикул, isbn, url = link = ссылка, website = сайт,
    status = статус, stage, priority = приоритет, type = тип, size = размер, position = должность, species = вид,
    breed = порода, genre = жанр, unit, source = источник, location, surname = фамилия, gender = пол,
    tracking number, place of birth, condition, serial, plate, registration, role, grade, level, result, postcode, mobile, rsvp, severity, method
  text: >
    description = описание, notes = заметки = примечание, body = текст, content, summary, bio, instructions,
    message = сообщение, comment, details, remarks, ingredients, allergies, symptoms, review
  email: email = e mail = email address = почта = емейл = электронная почта
  integer: >
    quantity = qty = количество, count, year = год, age = возраст, capacity = вместимость, pages, seats, floor = этаж,
    rating = рейтинг, score, points, mileage = пробег, minutes, servings, stock = остаток, vintage, duration, odometer, reps, sets,
    calories, bedrooms, bathrooms, stars, days, nights, copies, cook time, cooking time, prep time
  float: >
    length = длина, width = ширина, height = высота, weight = вес, area = площадь, distance, volume = объем, hours,
    temperature, miles, km, litres, liters, gallons, percent, percentage, depth, speed, footage, acreage, acres
  decimal: >
    price = цена, cost = стоимость, amount = сумма, total, salary = зарплата, fee, budget = бюджет, balance, rent,
    rate, value, deposit, wage, charge, discount, tax, revenue, premium
  boolean: active = активен, done = готово, completed, paid = оплачено, available, published, archived, sold, urgent
  date: >
    date = дата, due date = deadline = срок = дедлайн, birth date = birthday = date of birth = дата рождения = день рождения = dob,
    expiry, expiration, until, since, due, anniversary, start, end
  datetime: time = время, timestamp

# Short, common words of the languages that are not read, to name the one that a request is in.
languages:
  Dutch: een, het, voor, mijn, met, en, ik, wil, van, klanten, maak
  French: un, une, pour, avec, et, les, des, le, la, de, mon, ma, mes, je, gestion, du, créer, veux
  German: ein, eine, einen, für, mit, und, der, die, das, meine, mein, meinen, ich, von, zur, brauche, erstelle
  Italian: un, una, per, con, e, il, la, di, mio, mia, gli, dei, gestire, gestione, voglio, clienti
  Polish: dla, z, oraz, do, mojej, mojego, aplikacja, chcę, klientami, klientów
  Portuguese: aplicativo, gerenciar, um, uma, para, com, e, os, de, meu, minha, sistema, quero, gestão, clientes
  Spanish: un, una, para, con, y, los, las, el, la, de, mi, mis, sistema, quiero, necesito, gestión, clientes
  Turkish: bir, için, ve, ile, uygulama, takip, müşteri
  Ukrainian: і, та, з, із, облік, додаток, мого, моєї, створи, клієнтів, клієнтами
