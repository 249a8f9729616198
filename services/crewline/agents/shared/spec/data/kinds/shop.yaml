title: Shop
words: >
  shop, store, webshop, web shop, online shop, online store, ecommerce, e commerce, bookshop, bookstore,
  магазин, интернет магазин, онлайн магазин
entities: [customer, category, product, order]
core: [product, order]
note: the shop is a back office for staff, with no storefront, cart or checkout
