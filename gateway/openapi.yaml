openapi: 3.0.3
info: {title: flashsale, version: "1"}
paths: {}
