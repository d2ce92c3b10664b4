# A sample that works as it stands. To use an example, remove the "# " before its lines.
# Every key is described in docs/configuration.md, and `signoff check` tests this file.
# Secrets never go here: each *_env key names a variable, from the environment or from .env.

listen: 127.0.0.1:8417
data_dir: data
language: ru  # of messenger cards: ru or en
# timezone: Europe/Moscow
# public_url: https://approvals.example.com

# With no tokens, the first start makes an admin and an agent token and prints them once.
# tokens:
#   - { name: support-bot, role: agent, token_env: AGENT_TOKEN }
#   - { name: anna, role: operator, token_env: OPERATOR_TOKEN }
#   - { name: root, role: admin, token_env: ADMIN_TOKEN }

approval:
  # These are gated under the default policy: one operator decides, and silence denies.
  required_tools: ["send_email", "delete_*"]
  default_timeout_secs: 600

  # Requests always show in the inbox at /approvals. These send them to people as well.
  # operator_notify:
  #   - { type: telegram, token_env: TG_TOKEN, chat_id: -100123456789 }
  #   - { type: vk, token_env: VK_TOKEN, peer_id: 2000000001 }
  #   - { type: yandex, token_env: YM_TOKEN, login: anna@example.com }
  #   - { type: webhook, url: "https://ops.example.com/approvals", token_env: OPS_TOKEN }

# Tools with a policy of their own: see docs/policies.md.
tools:
  - name: refund
    approval:
      severity: high
      # title: "Возврат {{ details.amount }} ₽"
      # rules:
      #   - { when: "details.amount > 0 && details.amount <= 500", then: approve }
      #   - { when: "details.amount > 100000", role: finance, quorum: 2 }

  - kind: human_approval
    name: ask_before_send
    description: Ask a person whether to send a message to the customer.
    prompt: Отправить клиенту?
