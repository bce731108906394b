model: openai:gpt-4o-mini
params: {temperature: 0, max_tokens: 60}
messages:
  - role: system
    content: |
      Answer in one sentence, from these pages alone.
      {% for page in pages %}- {{ page }}
      {% endfor %}
  - {role: user, content: "{{ question }}"}
