prompt: support
gate: {threshold: 0.85}
tests:
  - id: refund-window
    tags: [refunds]
    required: true
    vars: {context: Refunds within 30 days., question: "How long do I have to ask for a refund?"}
    assert: [{type: contains, value: "30"}]
  - id: shipping-cost
    vars: {context: Shipping is free on orders over $50., question: "When is shipping free?"}
    assert: [{type: contains, value: "50"}]
  - id: opening-days
    vars: {context: We are open Monday to Friday., question: "Which days are you open?"}
    assert: [{type: icontains-all, value: [monday, friday]}]
