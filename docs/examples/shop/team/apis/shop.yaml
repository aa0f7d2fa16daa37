name: shop
openapi: shop.openapi.json
base_url: http://127.0.0.1:8788
# Each call carries the token that the run's caller gave for the shop's origin.
auth: caller
