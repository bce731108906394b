model: local:HuggingFaceTB/SmolLM2-135M-Instruct
params: {temperature: 0, max_tokens: 16}
messages:
  - {role: system, content: Reply with the order number in the ticket and nothing else.}
  - {role: user, content: "My order 10234 is late."}
  - {role: assistant, content: "10234"}
  - {role: user, content: "Please refund order #67. I paid $40."}
  - {role: assistant, content: "67"}
  - {role: user, content: "Can I return order 731905?"}
  - {role: assistant, content: "731905"}
  - {role: user, content: "{{ ticket }}"}
