def make_prompt(context):
    return [{"role": "user", "content": context["vars"]["topic"][::-1] + " {{ q }}"}]


def call_api(prompt, options, context):
    return {"output": context["vars"]["q"] + options["config"]["ending"], "cost": 0.01}


def graded(output, context):
    score = len(output) / 100
    return {
        "pass": len(output) <= context["config"]["most"],
        "score": score,
        "reason": "",
        "named_scores": {"n": score},
    }


def generate():
    return [{"vars": {"q": str(number)}, "assert": [{"type": "not-regex", "value": "[13]"}]} for number in (1, 2)]
