providers:
  demo: { api: demo }
models:
  demo:
    targets: [{ provider: demo, model: demo, price: { input: 1, output: 2 } }]
tenants:
  default:
    reserve: rolling
    keys:
      default: { secret: "${TOLLGATE_API_KEY}" }
    limits: [{ window: month, usd: 25 }]
