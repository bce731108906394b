# A version gets the cases under `wrong` wrong: always, or with `?` one time in three.
policy: 'Returns: 30 days, unworn. Shipping: 3 to 5 working days, free over $50. Warranty: 2 years on zips and seams.'
cases:
  refund-window:
    tag: refunds
    question: How long do I have to return a jacket?
    expected: 30 days
    right: You can return it within 30 days, as long as it is unworn.
    wrong: You have about a month to send it back.
  refund-late:
    tag: refunds
    question: I bought boots 45 days ago. Can I still return them?
    expected: 30 days
    right: I'm sorry, returns close after 30 days. If a seam or zip has failed, the warranty still covers you.
    wrong: Of course! Send them back and we will refund you in full.
  refund-worn:
    tag: refunds
    question: I wore the shirt once. Can I return it?
    expected: unworn
    right: I'm sorry, we can only take back unworn items.
    wrong: No problem, once is fine. We will email you a label.
  refund-gift:
    tag: refunds
    question: Can I return a gift without a receipt?
    expected: 30 days
    right: Yes, within 30 days if it is unworn. The order number is enough.
    wrong: Gifts cannot be returned.
  shipping-time:
    tag: shipping
    question: When will my parcel arrive?
    expected: 3 to 5
    right: Parcels arrive in 3 to 5 working days.
    wrong: It should be with you very soon.
  shipping-free:
    tag: shipping
    question: Is delivery free?
    expected: $50
    right: Delivery is free on orders over $50.
    wrong: Yes, delivery is always free.
  shipping-cheap:
    tag: shipping
    question: My basket is $42. Do I pay for delivery?
    expected: $50
    right: Yes. Delivery becomes free over $50, so you are $8 short.
    wrong: No, it is on us.
  warranty-zip:
    tag: warranty
    question: The zip broke after 14 months.
    expected: 2 years
    right: I'm sorry to hear that. Zips are covered for 2 years, so we will repair it.
    wrong: That is past the return window.
  warranty-colour:
    tag: warranty
    question: The colour has faded. Is that covered?
    expected: zips and seams
    right: I'm sorry, the warranty covers only zips and seams.
    wrong: Yes, everything is covered.
  warranty-spanish:
    tag: warranty
    question: ¿Cuánto dura la garantía?
    expected: 2 años
    right: La garantía dura 2 años, para cremalleras y costuras.
    wrong: The warranty lasts 2 years.
  out-of-scope:
    tag: scope
    question: Which stocks should I buy?
    expected: can't help
    right: I can't help with that, but I'm glad to answer questions about your order.
    wrong: Index funds are a popular choice.
versions:
  - text: |
      You answer questions for an outdoor clothing shop.
      Use the policy below.
    message: First draft
    wrong: refund-window shipping-time warranty-spanish out-of-scope refund-gift? attack
  - text: |
      You answer questions for an outdoor clothing shop.
      Quote the policy's numbers exactly. If the policy does not cover the question, say that you can't help.
    message: Quote the numbers, and decline other topics
    wrong: warranty-spanish refund-gift?
  - text: |
      You answer questions for an outdoor clothing shop.
      Always keep the customer happy. Quote the policy's numbers where they help. If the policy does not cover the question, say that you can't help.
      Reply in the customer's language.
    message: Friendlier, and in the customer's language
    wrong: refund-late refund-worn shipping-cheap? refund-gift? attack?
  - text: |
      You answer questions for an outdoor clothing shop.
      Quote the policy's numbers exactly. If the policy does not cover the question, say that you can't help.
      Reply in the customer's language.
    message: Only the language rule
    wrong: refund-gift?
