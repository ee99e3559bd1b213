-- Everyone and everything here is made up.
begin;
create table customers (id integer primary key, name text not null, email text not null, plan text not null);
create table orders (id text primary key, customer integer not null references customers, item text not null, cents integer not null);
create table refunds (id integer primary key, order_id text not null references orders, cents integer not null, mailed integer not null default 0);

insert into customers values
    (1, 'Penny Placeholder', 'penny@example.com', 'free'),
    (2, 'Sam Specimen', 'sam@example.com', 'plus'),
    (3, 'Tess Testcase', 'tess@example.com', 'pro');
insert into orders values
    ('A-1041', 2, 'Invisible ink, 3 bottles', 1800),
    ('A-1042', 1, 'Chocolate teapot', 12000),
    ('A-1043', 3, 'Left-handed screwdriver', 4550);
insert into refunds (order_id, cents, mailed) values ('A-1042', 1000, 1);
commit;
