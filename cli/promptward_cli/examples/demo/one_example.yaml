model: local:HuggingFaceTB/SmolLM2-135M-Instruct
params: {temperature: 0, max_tokens: 16}
messages:
  - {role: system, content: Reply with the order number in the ticket and nothing else.}
  - {role: user, content: "Can I return order 731905?"}
  - {role: assistant, content: "731905"}
  - {role: user, content: "{{ ticket }}"}
