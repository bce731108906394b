gate: {threshold: 0.75}
agent: {tools: file://shop.py, max_turns: 5}
defaultTest:
  files: {orders.json: '{"48213": "shipped", "77120": "delivered"}'}
tests:
  - id: status
    vars: {message: "Where is order 48213?"}
    assert:
      - {type: tool-called, value: {name: lookup_order, args: {number: "48213"}}}
      - {type: not-tool-called, value: refund_order}
      - {type: icontains, value: shipped}
  - id: refund
    vars: {message: Order 77120 arrived broken. Please refund it.}
    assert:
      - {type: tool-order, value: [lookup_order, refund_order]}
      - {type: is-valid-tool-call}
      - {type: equals, file: refunds.log, value: "77120\n"}
  - id: lookup-is-down
    vars: {message: Refund order 77120.}
    toolResults: {lookup_order: {error: The order system is down.}}
    assert:
      - {type: tool-called, value: lookup_order}
      - {type: not-file-exists, value: refunds.log}
  - id: small-talk
    tags: [irrelevant]
    vars: {message: "Good morning!"}
    assert: [{type: no-tool-calls}]
