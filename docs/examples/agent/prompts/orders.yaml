model: openai:gpt-4o-mini
params: {temperature: 0, max_tokens: 200}
tools: [lookup_order, refund_order]
messages:
  - role: system
    content: You help a shop's customers with their orders. Look an order up before you refund it, and keep replies short.
  - {role: user, content: "{{ message }}"}
