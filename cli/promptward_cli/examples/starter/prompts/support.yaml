# `echo` answers with the prompt itself and needs no key. `openai:gpt-4o-mini` needs OPENAI_API_KEY.
model: echo
params: {temperature: 0.2, max_tokens: 400}
messages:
  - {role: system, content: "Answer from this context only: {{ context }}"}
  - {placeholder: history}
  - {role: user, content: "{{ question }}"}
