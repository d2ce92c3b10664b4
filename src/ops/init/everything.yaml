# With no policy, every tool is gated. Once a tool is named here, only those that are named are.
# tools:
#   - name: refund
#     approval: { severity: high }
