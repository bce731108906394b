prompts:
  - file://prompts.txt
  - {id: file://chat.json, label: chat}
  - file://scripts.py:make_prompt
  - {raw: "{% for each in items %}{{ loop.index }}={{ each.name }} {% endfor %}{{ q | upper }}", label: loop}
providers:
  - echo
  - {id: openai:chat:gpt-4o-mini, config: {temperature: 0.3}, transform: output.slice(7)}
  - {id: file://scripts.py, label: python, config: {ending: "!"}, prompts: [chat]}
  - {id: "exec:sh shout.sh", prompts: [loop]}
  - id: http
    config:
      url: "{{ env.OPENAI_BASE_URL }}/chat/completions"
      method: POST
      headers: {Content-Type: application/json}
      body: {model: m, messages: [{role: user, content: "Q: {{ prompt }}"}]}
      transformResponse: json.choices[0].message.content
    prompts: [loop]
templates:
  short: {type: javascript, value: "Math.min(1, 30 / output.length)", metric: short, threshold: 0.5}
defaultTest:
  vars: {items: [{name: a}, {name: b}], topic: tea}
  assert: [{$ref: "#/templates/short"}]
tests:
  - description: expanded
    vars: {q: [green, "black \"{{topic}}\"\n"]}
    assert: [{type: icontains, value: "{{ q }}", weight: 2}]
    threshold: 0.6
  - vars: {q: file://context.txt}
    options: {transform: "output.toLowerCase()", disableDefaultAsserts: true}
    assert:
      - type: assert-set
        threshold: 0.5
        metric: set
        assert:
          - {type: contains-all, value: [steep, minutes], metric: facts}
          - {type: rouge-n, value: steep it for three minutes, threshold: 0.6, metric: facts}
      - {type: python, value: file://scripts.py:graded, config: {most: 40}}
      - {type: javascript, value: file://check.cjs}
  - vars: {q: given}
    providers: [echo, python]
    providerOutput: '{"a": [1, 2]}'
    assert:
      - {type: is-json, value: {required: [a]}}
      - {type: equals, value: [1, 2], transform: JSON.parse(output).a}
  - file://more.jsonl
  - file://scripts.py:generate
scenarios:
  - config: [{vars: {topic: coffee}}, {vars: {topic: cocoa}, assert: [{type: contains, value: cocoa}]}]
    tests: [{vars: {q: "hot {{topic}}"}, assert: [{type: word-count, value: {max: 5}}]}]
