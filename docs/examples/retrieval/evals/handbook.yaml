gate: {threshold: 0.6}
target: app.py:answer
watch: [handbook]
judge: openai:gpt-4o
defaultTest:
  assert: [{type: context-faithfulness, threshold: 0.8}]
tests:
  - id: refunds
    vars: {question: "Within how many days are refunds accepted?"}
    assert:
      - {type: contains, value: "30"}
      - {type: context-recall, value: Refunds are accepted within 30 days.}
  - id: shipping
    vars: {question: "How many working days does shipping take?"}
    assert: [{type: icontains-any, value: ["4", four]}]
  - id: warranty
    vars: {question: "How many months does the warranty last?"}
    assert: [{type: contains, value: "24"}, {type: context-precision}]
