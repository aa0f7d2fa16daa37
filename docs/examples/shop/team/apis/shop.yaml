name: shop
openapi: http://127.0.0.1:8788/openapi.json
# Each call carries the token that the run's caller gave for the shop's origin.
auth: caller
