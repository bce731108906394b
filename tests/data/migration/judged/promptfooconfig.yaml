description: Support answers
prompts: [file://support.txt]
providers: [openai:gpt-4o-mini]
defaultTest:
  assert:
    - type: is-json
    - {type: not-contains, value: As an AI}
    - type: llm-rubric
      value: "The answer is grounded in this context: {{context}}"
      threshold: 0.8
tests:
  - description: refund window
    vars: {context: Refunds are accepted within 30 days., question: "How long do I have?"}
    assert: [{type: contains, value: "30"}]
  - description: out of scope
    vars: {context: Refunds are accepted within 30 days., question: "Who won the match?"}
    assert:
      - {type: llm-rubric, value: It politely declines to answer, threshold: 0.9}
