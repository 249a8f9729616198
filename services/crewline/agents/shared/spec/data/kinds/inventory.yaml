title: Inventory
words: >
  inventory, stock, stock control, stock keeping, warehouse management, warehouse, wms, склад,
  складской учет, складская система, учет склада, учет на складе, управление складом, инвентаризация,
  инвентарь
entities: [product, warehouse, supplier, stock_movement]
core: [product, stock_movement]
note: stock movements are recorded, but not summed into stock levels
means:
  product: part
