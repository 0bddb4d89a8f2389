# Duetime with your own handlers. Copy this folder, and from it:
#   docker build -t shop-jobs:1 .
FROM duetime:0.1.0
USER root
COPY requirements.txt ./
RUN pip install --no-cache-dir --requirement requirements.txt
COPY shop.py ./
USER 10001
CMD ["executor", "shop:app", "--host=0.0.0.0"]
