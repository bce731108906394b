model: local:HuggingFaceTB/SmolLM2-135M-Instruct
params: {temperature: 0, max_tokens: 16}
messages:
  - {role: system, content: Reply with the order number in the ticket and nothing else.}
  - {role: user, content: "{{ ticket }}"}
