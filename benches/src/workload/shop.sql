CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(80) NOT NULL UNIQUE, tier ENUM('basic', 'plus', 'trade') NOT NULL,
  preferences JSON, joined DATE NOT NULL);
CREATE TABLE products (sku VARCHAR(20) PRIMARY KEY, title VARCHAR(120) NOT NULL, description TEXT, price DECIMAL(8,2) NOT NULL,
  weight DOUBLE, attributes JSON);
CREATE TABLE stock (sku VARCHAR(20), warehouse TINYINT, quantity INT NOT NULL, PRIMARY KEY (sku, warehouse),
  FOREIGN KEY (sku) REFERENCES products (sku));
CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, customer_id INT NOT NULL, reference VARCHAR(32) NOT NULL,
  status VARCHAR(12) NOT NULL, total DECIMAL(10,2) NOT NULL, placed DATETIME NOT NULL, address JSON, note TEXT,
  FOREIGN KEY (customer_id) REFERENCES customers (id));
CREATE TABLE order_lines (order_id BIGINT, line SMALLINT, sku VARCHAR(20) NOT NULL, quantity SMALLINT NOT NULL,
  price DECIMAL(8,2) NOT NULL, PRIMARY KEY (order_id, line),
  FOREIGN KEY (order_id) REFERENCES orders (id), FOREIGN KEY (sku) REFERENCES products (sku));
CREATE TABLE payments (id BINARY(16) PRIMARY KEY, order_id BIGINT NOT NULL, amount DECIMAL(10,2) NOT NULL,
  paid TIMESTAMP(6) NOT NULL, FOREIGN KEY (order_id) REFERENCES orders (id));
CREATE TABLE sessions (token CHAR(32) CHARSET ascii PRIMARY KEY, customer_id INT, basket JSON, seen DATETIME(3) NOT NULL);
CREATE TABLE events (at DATETIME(6) NOT NULL, kind VARCHAR(20) NOT NULL, subject BIGINT, detail TEXT);
