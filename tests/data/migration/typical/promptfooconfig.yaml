description: Ticket summaries
prompts: [file://summary.txt]
providers: [openai:chat:gpt-4o-mini]
defaultTest:
  assert:
    - type: javascript
      value: output.split(/\s+/).length <= Number(context.vars.most)
      metric: brief
    - {type: not-icontains, value: as an ai}
tests: file://tickets.csv
