title: Asset register
words: >
  asset register, asset management, asset tracker, asset tracking, it assets, it inventory, equipment checkout,
  учет оборудования, учет техники
entities: [asset, category, employee, checkout]
core: [asset]
means:
  asset: equipment, device, laptop, computer, product
  checkout: loan, assignment
tables:
  asset:
    fields:
      name: $name
      serial_number: $code
      category: {to: category}
      location: {to: location}
      holder: {to: employee}
      purchased_on: date
      cost: $money
      status: [in use, spare, retired]
  checkout:
    fields:
      {asset: {to: asset, required: true}, employee: {to: employee, required: true}, date: $today, due_date: date,
       return_date: date}
