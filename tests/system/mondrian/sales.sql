CREATE TABLE SALES(SALE INTEGER, PRODUCT VARCHAR(20), QUANTITY INTEGER)
INSERT INTO SALES VALUES (1, 'tea [green]', 1), (1, U&'\010daj & co', 2), (2, 'tea [green]', 3)
INSERT INTO SALES VALUES (2, 'returned', 0), (3, 'tea [green]', 1), (3, U&'\010daj & co', 1)
INSERT INTO SALES VALUES (NULL, 'tea [green]', 1), (NULL, 'sample', 1), (2, NULL, 1)
