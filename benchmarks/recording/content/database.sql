CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, contact TEXT, email TEXT, city TEXT, timezone TEXT, tier TEXT, status TEXT);
INSERT INTO customers VALUES
(1,'Copper Kettle Cafe','Nell Hartigan','nell@copperkettle.example','Bristol','Europe/London','gold','active'),
(2,'Hotel Aldermoor','Rufus Penhale','rufus@aldermoor.example','Bath','Europe/London','gold','active'),
(3,'Fjellro Kaffebar','Sunniva Eide','sunniva@fjellro.example','Bergen','Europe/Oslo','silver','active'),
(4,'Marrow & Finch','Dell Ashby','dell@marrowfinch.example','Cardiff','Europe/London','silver','active'),
(5,'Kissa Tsubame','Emi Kurosaki','emi@tsubame.example','Kyoto','Asia/Tokyo','silver','active'),
(6,'Brightloom Offices','Cato Imrie','cato@brightloom.example','Bristol','Europe/London','standard','active'),
(7,'The Pickled Oar','Bram Tully','bram@pickledoar.example','Exeter','Europe/London','standard','active'),
(8,'Juniper Street Deli','Ada Voss','ada@juniperdeli.example','Boston','America/New_York','standard','active'),
(9,'Copper Kettle Café Ltd','Nell Hartigan','nell@copperkettle.example','Bristol','Europe/London','standard','active');

CREATE TABLE suppliers (id INTEGER PRIMARY KEY, name TEXT, contact TEXT, email TEXT, timezone TEXT, lead_days INTEGER);
INSERT INTO suppliers VALUES
(1,'Finca Altamora','Ximena Robledo','ximena@altamora.example','America/Bogota',35),
(2,'Gedeb Highland Union','Tesfaye Lemma','tesfaye@gedebunion.example','Africa/Addis_Ababa',45),
(3,'Serra Clara Export','Caio Brandt','caio@serraclara.example','America/Sao_Paulo',28),
(4,'Toba Ridge Traders','Rini Siagian','rini@tobaridge.example','Asia/Jakarta',50);

CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT, supplier_id INTEGER REFERENCES suppliers, price_per_kg REAL, cost_per_kg REAL, stock_kg REAL, reorder_level_kg REAL, active INTEGER);
INSERT INTO products VALUES
('ESP-01','Harbour Espresso',3,22,12.5,340,200,1),('COL-02','Altamora Washed',1,26,15,85,100,1),
('ETH-03','Gedeb Natural',2,31,19.5,42,60,1),('SUM-04','Toba Dark',4,24,17.8,150,50,1),
('DEC-05','Night Owl Decaf',1,25,16,28,40,1),('WIN-06','Winter Blend',3,27,14,120,30,1);

CREATE TABLE batches (id TEXT PRIMARY KEY, sku TEXT REFERENCES products, roasted_on TEXT, green_kg REAL, roasted_kg REAL, status TEXT);
INSERT INTO batches VALUES
('B-201','ESP-01','2026-10-01',180,152,'released'),('B-202','COL-02','2026-10-06',90,76,'released'),
('B-203','ETH-03','2026-10-20',60,51,'released'),('B-204','ESP-01','2026-11-03',180,151,'released'),
('B-205','SUM-04','2026-11-10',60,47,'released'),('B-206','WIN-06','2026-11-24',120,101,'released'),
('B-207','ETH-03','2026-12-01',60,48,'released'),('B-208','DEC-05','2026-12-08',40,34,'released');

CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers, ordered_on TEXT, sku TEXT REFERENCES products, kg REAL, total REAL, batch_id TEXT REFERENCES batches, carrier TEXT, status TEXT);
INSERT INTO orders VALUES
(1001,1,'2026-10-02','ESP-01',40,880,'B-201','Own van','delivered'),
(1002,2,'2026-10-05','ESP-01',60,1320,'B-201','Own van','delivered'),
(1003,3,'2026-10-09','COL-02',20,520,'B-202','Norhaul','delivered'),
(1004,7,'2026-10-14','ESP-01',10,220,'B-201','Parcelwick','delivered'),
(1005,5,'2026-10-22','ETH-03',25,775,'B-203','Skylark Air','delivered'),
(1006,8,'2026-10-27','COL-02',15,390,'B-202','Skylark Air','delivered'),
(1007,1,'2026-11-04','ESP-01',45,990,'B-204','Own van','delivered'),
(1008,4,'2026-11-12','SUM-04',20,480,'B-205','Parcelwick','delivered'),
(1009,6,'2026-11-17','ESP-01',12,264,'B-204','Own van','delivered'),
(1010,2,'2026-11-26','WIN-06',50,1350,'B-206','Own van','delivered'),
(1011,3,'2026-12-02','ETH-03',15,465,'B-207','Norhaul','delivered'),
(1012,4,'2026-12-04','ETH-03',10,310,'B-207','Parcelwick','delivered'),
(1013,9,'2026-12-09','DEC-05',8,200,'B-208','Own van','delivered'),
(1014,5,'2026-12-14','ETH-03',20,620,'B-207','Skylark Air','shipped'),
(1015,6,'2026-12-18','WIN-06',10,270,'B-206','Parcelwick','shipped'),
(1016,4,'2026-12-21','COL-02',18,468,'B-202','Parcelwick','shipped'),
(1017,2,'2026-12-28','ESP-01',70,1540,NULL,NULL,'open'),
(1018,3,'2026-12-29','COL-02',25,650,NULL,NULL,'open');

CREATE TABLE invoices (number TEXT PRIMARY KEY, order_id INTEGER REFERENCES orders, amount REAL, due_on TEXT, paid_on TEXT);
INSERT INTO invoices
SELECT 'INV-' || id, id, total, date(ordered_on, '+30 days'),
       CASE WHEN id IN (1001,1002,1003,1005,1007,1011) THEN date(ordered_on, '+' || (14 + id % 5 * 5) || ' days') END
FROM orders WHERE status != 'open';

CREATE TABLE tickets (id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers, opened_on TEXT, category TEXT, priority TEXT, subject TEXT, assignee TEXT, status TEXT);
INSERT INTO tickets VALUES
(51,1,'2026-11-06','equipment','normal','Grinder jams on fine setting','Lucan Ferris','closed'),
(52,8,'2026-11-20','billing','low','Wants invoices in dollars','Tobias Wrenfield','closed'),
(53,3,'2026-12-10','quality','high','Gedeb tastes baked','Hana Birkett','open'),
(54,4,'2026-12-11','quality','normal','Smoky note in Gedeb',NULL,'open'),
(55,2,'2026-12-15','webshop','high','Checkout fails with a voucher','Mateo Quiroga','open'),
(56,6,'2026-12-23','delivery','normal','Order 1015 has not arrived',NULL,'open'),
(57,2,'2026-12-27','equipment','high','Espresso machine leaks',NULL,'open'),
(58,7,'2026-12-28','billing','low','Copy of October invoice','Hana Birkett','open');

CREATE TABLE employees (id INTEGER PRIMARY KEY, name TEXT, role TEXT, team TEXT, timezone TEXT, started_on TEXT, hourly_rate REAL, leave_allowance INTEGER);
INSERT INTO employees VALUES
(1,'Odile Marchetti','Managing director','Office','Europe/London','2018-03-01',38,28),
(2,'Tobias Wrenfield','Bookkeeper','Office','Europe/London','2020-06-15',24,25),
(3,'Priya Nandakumar','Account manager','Sales','Europe/London','2021-02-01',25,25),
(4,'Kasimir Holt','Head roaster','Production','Europe/London','2019-09-09',22,25),
(5,'Yusuf Adeyemi','Warehouse lead','Production','Europe/London','2022-01-17',18,25),
(6,'Ingrid Solvang','People manager','Office','Europe/Oslo','2023-04-03',26,25),
(7,'Mateo Quiroga','Developer','Digital','America/Bogota','2023-08-21',32,25),
(8,'Hana Birkett','Support agent','Sales','Europe/London','2024-05-13',17,25),
(9,'Lucan Ferris','Field technician','Production','Europe/London','2022-01-24',19,25),
(10,'Wren Okafor','Marketer','Digital','America/Toronto','2025-10-06',23,25);

CREATE TABLE leave (employee_id INTEGER REFERENCES employees, first_day TEXT, days INTEGER, status TEXT);
INSERT INTO leave VALUES
(1,'2026-08-03',15,'taken'),(2,'2026-07-06',23,'taken'),(3,'2026-05-11',10,'taken'),(3,'2026-09-14',8,'taken'),
(4,'2026-06-01',12,'taken'),(5,'2026-04-07',25,'taken'),(6,'2026-07-06',21,'taken'),(7,'2026-10-12',19,'taken'),
(8,'2026-08-17',22,'taken'),(9,'2026-03-02',24,'taken'),(10,'2026-06-22',20,'taken'),
(5,'2027-01-11',5,'approved'),(9,'2027-01-13',2,'requested'),(8,'2027-01-18',3,'requested');

CREATE TABLE machines (serial TEXT PRIMARY KEY, customer_id INTEGER REFERENCES customers, model TEXT, last_service TEXT);
INSERT INTO machines VALUES
('M-11',1,'Vantora Duo','2026-09-10'),('M-12',2,'Vantora Trio','2026-04-22'),('M-13',4,'Vantora Duo','2026-05-30'),
('M-14',6,'Brewline Auto','2026-11-02'),('M-15',7,'Brewline Auto','2026-02-14');

CREATE TABLE subscribers (email TEXT PRIMARY KEY, name TEXT, plan TEXT, joined_on TEXT, newsletter INTEGER);
INSERT INTO subscribers VALUES
('tam.orrin@post.example','Tam Orrin','monthly','2026-02-11',1),('bea.lund@post.example','Bea Lund','weekly','2026-03-30',1),
('ivo.marsh@mail.example','Ivo Marsh','monthly','2026-06-18',1),('zara.quill@mail.example','Zara Quill','monthly','2026-08-02',0),
('noor.haddon@post.example','Noor Haddon','weekly','2026-10-25',1),('finn.garrow@mail.example','Finn Garrow','monthly','2026-11-19',1);
