name: '"""{{ 7*7 }} \N ${x} [a](b) <b>Streamlit</b>'
description: "a \"quote\", a back\\slash and | a bar"
entities:
  class:
    label: '*Class* {% raw %} "'
    fields:
      from: {type: date, required: true, unique: true}
      to: {type: date, default: 2031-05-06}
      select: {choices: ["it's", 'a "b"', "{{ x }}", "да", 'back\'], required: true, default: "it's"}
      metadata: text
      model_config: {type: boolean, default: true}
      model_dump_json: {type: boolean, required: true}
      str: {max_length: 1, unique: true}
      int: {type: integer, min: -5, max: -4, unique: true}
      float: {type: float, min: 0.25, max: 0.5, default: 0.3}
      date: date
      datetime: {type: datetime, default: now}
      json: {type: decimal, places: 0}
      xmin: {type: decimal, places: 6, max: -1, default: -2.5}
      display name: {default: '"; drop table --'}
      2nd: email
      l: {type: decimal, min: 0.01, max: 0.02}
      submit: string
      import: {to: Заказ клиента, on_delete: set_null}
      self: {to: class}
    rules:
      - ordered: [from, to]
  Заказ клиента:
    fields:
      Номер "заказа": {required: true, label: "`$x$` :smile: \u202e"}
      class: {to: class, required: true, unique: true, on_delete: cascade}
      second class: {to: class}
      客户: float
    rules:
      - unique: [Номер "заказа", second class]
  doc:
    fields:
      user_id: {to: user, required: true}
      order: {type: integer, required: true}
      remark: {required: true, allow_empty: true}
      checked_by: {to: user, foreign_key: false, required: true, default: 0}
  user:
    display: group
    fields:
      group: integer
      start: {type: datetime, required: true}
      end: {type: datetime, required: true, unique: true}
      last: {type: datetime, required: true}
    rules:
      - ordered: [start, end]
      - ordered: [end, last]
  page:
    fields: {page: {to: page, on_delete: cascade}, base: {to: base}}
  base:
    fields: {decimal: {to: decimal}}
  decimal:
    fields: {decimal: decimal, base: {to: base}}
  record:
    fields: {record: string}
  sqlite_master:
    fields: {name: string}
  "a very long name; with } and %% that goes on well past what PostgreSQL allows in a name":
    fields:
      "another very long name that goes on well past what PostgreSQL allows": {to: user, unique: true}
  tenant:
    table: Tenant's List 100%
    was: landlord
    plural: Tenants & co
    description: A text key, and names that need quoting.
    primary_key: [code]
    fields:
      code: {column: Code No, max_length: 20}
      q: {column: "order.by (%s) :x", was: question}
      limit: {type: integer, max: 10}
      mood: {choices: [happy, "не очень"], sql_enum: "Mood's", default: happy}
      password: {secret: true, default: first-secret}
      pin: {type: integer, secret: true, unique: true}
      photo: {type: binary, required: true}
      token: {type: uuid, default: random, required: true, unique: true}
      settings: {type: json, default: "{}"}
      opens: {type: time, default: "09:00:00"}
      closes: time
      seen: {type: datetime, timezone: false, default: now}
      since: {type: datetime, default: "2020-01-02T03:04:05"}
      active: {type: boolean, nullable: true}
      friends: {many: tenant}
      docs: {many: doc}
      units: {type: integer, compute: count(unit) * 2 - limit}
      account: {to: account}
    rules:
      - ordered: [opens, closes]
      - index: [q, limit]
  unit:
    table: Очень длинное имя таблицы
    primary_key: [tenant, number, day]
    fields:
      tenant: {to: tenant, column: Очень длинное имя столбца один}
      number: integer
      day: date
      parent number: {type: integer, column: Очень длинное имя столбца два}
      parent day: date
      mood: {choices: [happy, "не очень"], sql_enum: "Mood's"}
    rules:
      - {reference: [tenant, parent number, parent day], to: unit}
  meter:
    primary_key: [serial]
    fields:
      serial: {type: integer, auto: true}
      unit tenant: {max_length: 20}
      unit number: integer
      unit day: date
      by token: {to: tenant, to_field: token}
      Unit Price: {type: money, digits: 20, places: 4, default: 1.5}
      state:
        choices: [a, b, c]
        required: true
        default: a
        transitions: {a: [b], b: [a, c]}
      total: {compute: "sum(reading.cost) - ([Unit Price] + 0.005) * -1", places: 3}
    rules:
      - reference: [unit tenant, unit number, unit day]
        to: unit
        to_fields: [tenant, number, day]
        on_delete: set_null
  reading:
    part_of: meter
    primary_key: [meter, taken]
    fields:
      meter: {to: meter, on_delete: cascade}
      taken: datetime
      bytes: {type: integer, required: true}
      rate: {type: money, places: 4, copy_from: "meter.[Unit Price]"}
      cost: {compute: bytes * rate * 0.333}
  subscription:
    link: true
    primary_key: [user, meter]
    fields:
      user: {to: user}
      meter: {to: meter, on_delete: cascade}
      since: {type: date, required: true, default: today}
  store:
    fields:
      manager: {to: staff, required: true, unique: true}
  staff:
    fields:
      first name: {required: true}
      last name: string
      store: {to: store, required: true}
      boss: {to: staff, required: true}
      mentor: {to: staff, on_delete: set_null}
  shout:
    conversation: true
    fields: {author: {required: true}, doc: {to: doc, on_delete: cascade}, what: {type: text, required: true}}
  account:
    internal: true
    table: auth_user
    fields: {login: {required: true}}
  migration:
    internal: true
    table: alembic_version
    primary_key: []
    fields: {version_num: {required: true}, data: binary}
