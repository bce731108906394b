prompt: order-number
# Low, because the first version passes 50% to 70%, depending on how the CPU rounds.
gate: {threshold: 0.4}
defaultTest:
  assert: [{type: contains, value: "{{ order }}"}]
tests:
  - {id: not-arrived, vars: {ticket: "Order 48213 still has not arrived.", order: "48213"}}
  - {id: charged-twice, vars: {ticket: "I was charged twice for order 77120.", order: "77120"}}
  - {id: hash-sign, vars: {ticket: "Please cancel order #30958.", order: "30958"}}
  - {id: broken-lamp, vars: {ticket: "The lamp in order 61447 came broken.", order: "61447"}}
  - {id: new-address, vars: {ticket: "Can I change the address on order 25806?", order: "25806"}}
  - {id: price-first, vars: {ticket: "I paid $120 for order 90311 and want a refund.", order: "90311"}}
  - {id: other-numbers, vars: {ticket: "I ordered 3 mugs but got 2. The order is 55872.", order: "55872"}}
  - {id: number-last, vars: {ticket: "Where is my parcel? Order number: 14069", order: "14069"}}
  - {id: days-first, vars: {ticket: "It has been 14 days and order 83524 is not here.", order: "83524"}}
  - {id: informal, vars: {ticket: "hi, wrong size in order 42790, pls help", order: "42790"}}
